//! Cuts preprocessed C into its top-level items, so that small functions can be compiled without the rest.
//!
//! Compiling a whole file for the sake of its small functions would take ten times as long, and would inline them
//! away. This is no parser: where it guesses wrongly, the compiler complains and the item is dropped.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

const KEYWORDS: &str = "void char short int long float double signed unsigned _Bool _Complex __int128 const volatile \
    restrict __restrict __const __signed__ __extension__ typedef extern static inline __inline __inline__ register \
    struct union enum _Noreturn _Thread_local __thread _Atomic __builtin_va_list typeof __typeof__ sizeof";
/// These would let the compiler drop or inline a function.
const HIDING: [&str; 4] = ["static", "inline", "__inline", "__inline__"];
/// Attributes that change types, or what a caller may assume. The rest are dropped.
const KEPT_ATTRIBUTES: [&str; 5] = ["packed", "aligned", "noreturn", "mode", "vector_size"];

pub struct TranslationUnit<'a> {
    items: Vec<Item<'a>>,
    declarers: FxHashMap<&'a str, Vec<usize>>,
}

struct Item<'a> {
    /// A function's lacks its body.
    head: Vec<&'a str>,
    /// Only for a function that was defined in a C file, not in a header.
    body: Option<(&'a str, Vec<&'a str>)>,
}

impl<'a> TranslationUnit<'a> {
    pub fn new(text: &'a str) -> Self {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            let literal =
                r#"[LuU8]*"(?:[^"\\\n]|\\.)*"|[LuU]?'(?:[^'\\\n]|\\.)+'|\.?[0-9](?:[eEpP][+-]|[0-9A-Za-z_.])*"#;
            Regex::new(&format!(
                r"(?m)^#.*|{literal}|[0-9A-Za-z_$]+|\.\.\.|->|\+\+|--|&&|\|\||(?:<<|>>|[-+*/%&|^!=<>])=?|\S"
            ))
            .expect("valid")
        });
        let mut unit = TranslationUnit { items: Vec::new(), declarers: FxHashMap::default() };
        let mut types: FxHashSet<&str> = KEYWORDS.split_whitespace().collect();
        let (mut tokens, mut depth, mut body_start, mut is_in_header) = (Vec::new(), 0usize, None, false);
        for token in TOKEN.find_iter(text).map(|found| found.as_str()) {
            if token.starts_with('#') {
                is_in_header = token.split('"').nth(1).map_or(is_in_header, |file| file.ends_with(".h"));
                continue;
            }
            if token == "{" && depth == 0 {
                tokens = without_attributes(&tokens);
                body_start = (tokens.last() == Some(&")") && !tokens.contains(&"=")).then_some(tokens.len());
            }
            depth = (depth + usize::from(matches!(token, "{" | "("))).saturating_sub(matches!(token, "}" | ")").into());
            tokens.push(token);
            if depth == 0 && (token == ";" || body_start.is_some()) {
                let body = body_start.take().map(|start| tokens.split_off(start));
                tokens.extend(body.as_ref().map(|_| ";"));
                unit.add(without_attributes(&std::mem::take(&mut tokens)), body.filter(|_| !is_in_header), &mut types);
            }
        }
        unit
    }

    fn add(&mut self, mut head: Vec<&'a str>, body: Option<Vec<&'a str>>, types: &mut FxHashSet<&'a str>) {
        head.retain(|token| !HIDING.contains(token));
        let (ordinary, others) = declared(&head, |name| types.contains(name), |tag| self.declarers.contains_key(tag));
        if head.contains(&"typedef") {
            types.extend(&ordinary);
        }
        for name in ordinary.iter().chain(&others) {
            self.declarers.entry(name).or_default().push(self.items.len());
        }
        self.items.push(Item { body: ordinary.last().copied().zip(body), head });
    }

    /// The functions whose bodies are portable C of at most `max_tokens`.
    pub fn functions(&self, max_tokens: usize) -> Vec<usize> {
        let is_wanted = |(name, body): &(&str, Vec<&str>)| {
            *name != "main" && body.len() <= max_tokens && !body.iter().any(|token| token.trim_matches('_') == "asm")
        };
        (0..self.items.len()).filter(|&index| self.items[index].body.as_ref().is_some_and(is_wanted)).collect()
    }

    /// What the function is defined as. Its own name stays a declaration, so that each function is compiled and lifted
    /// as if its callees were elsewhere.
    pub fn name(&self, function: usize) -> String {
        self.items[function].body.as_ref().map_or("", |body| body.0).to_owned() + "_alone"
    }

    /// `functions` and all that they need, in order, each with its line of C.
    pub fn lines(&self, functions: &[usize]) -> Vec<(usize, String)> {
        let body = |index: usize| self.items[index].body.as_ref().filter(|_| functions.contains(&index));
        let (mut needed, mut waiting) = (BTreeSet::from_iter(functions.iter().copied()), functions.to_vec());
        while let Some(index) = waiting.pop() {
            let tokens = self.items[index].head.iter().chain(body(index).into_iter().flat_map(|body| &body.1));
            let declarers = tokens.filter_map(|token| self.declarers.get(token)).flatten();
            waiting.extend(declarers.filter(|&&other| needed.insert(other)));
        }
        let line = |index: usize| match (&self.items[index].head[..], body(index)) {
            ([head @ .., _], Some((name, body))) => {
                let (own, mut definition) = (self.name(index), head.to_vec());
                definition
                    .iter_mut()
                    .zip(&head[1..])
                    .filter(|(token, next)| *token == name && matches!(**next, "(" | ")"))
                    .take(1)
                    .for_each(|(token, _)| *token = &own);
                format!("{} ; {} {}\n", head.join(" "), definition.join(" "), body.join(" "))
            }
            (head, _) => head.join(" ") + "\n",
        };
        needed.into_iter().map(|index| (index, line(index))).collect()
    }
}

/// The length of the brackets that `tokens` start with.
fn group_length(tokens: &[&str]) -> usize {
    let mut depth = 0;
    let is_closed = |token: &&str| {
        depth += i32::from(matches!(*token, "(" | "[" | "{")) - i32::from(matches!(*token, ")" | "]" | "}"));
        depth <= 0
    };
    tokens.iter().position(is_closed).map_or(tokens.len(), |last| last + 1)
}

/// Also drops the names that declarations give to the assembler.
fn without_attributes<'a>(mut tokens: &[&'a str]) -> Vec<&'a str> {
    let mut kept = Vec::with_capacity(tokens.len());
    while let [first, rest @ ..] = tokens {
        let is_attribute = matches!(*first, "__attribute__" | "__attribute" | "__asm__" | "__asm");
        let (group, after) = tokens.split_at(1 + if is_attribute { group_length(rest) } else { 0 });
        if !is_attribute || group.get(3).is_some_and(|name| KEPT_ATTRIBUTES.contains(&name.trim_matches('_'))) {
            kept.extend(group);
        }
        tokens = after;
    }
    kept
}

/// The functions, variables and types that `head` declares, and then its tags and enumerators.
fn declared<'a>(
    head: &[&'a str],
    is_type: impl Fn(&str) -> bool,
    is_known: impl Fn(&str) -> bool,
) -> (Vec<&'a str>, Vec<&'a str>) {
    let is_name = |token: &str| token.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
    let (mut ordinary, mut others) = (Vec::new(), Vec::new());
    for (at, pair) in head.windows(2).enumerate() {
        let has_tag = matches!(pair[0], "struct" | "union" | "enum") && is_name(pair[1]);
        if has_tag && (matches!(head.get(at + 2), Some(&("{" | ";"))) || !is_known(pair[1])) {
            others.push(pair[1]);
        }
        if pair[0] == "enum"
            && let list @ ["{", ..] = &head[at + 1 + usize::from(has_tag)..]
        {
            let pairs = list[..group_length(list)].windows(2);
            others.extend(pairs.filter(|pair| matches!(pair[0], "{" | ",") && is_name(pair[1])).map(|pair| pair[1]));
        }
    }
    let (mut rest, mut is_in_value) = (head, false);
    while let [first, after @ ..] = rest {
        is_in_value = *first == "=" || (is_in_value && *first != ",");
        rest = match (*first, after) {
            // A pointer to a function, or a name that brackets keep from being taken for a macro.
            ("(", ["*", ..] | [_, ")", "(", ..]) if !is_in_value => after,
            ("(" | "[" | "{", _) => &rest[group_length(rest)..],
            ("__attribute__", _) => after,
            ("struct" | "union" | "enum", [tag, after @ ..]) if is_name(tag) => after,
            _ => {
                ordinary.extend((is_name(first) && !is_in_value && !is_type(first)).then_some(*first));
                after
            }
        };
    }
    (ordinary, others)
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::seq::IndexedRandom;
    use rand::{Rng, SeedableRng};

    use super::*;

    const TEXT: &str = r#"# 1 "list.h" 1
typedef unsigned long size; enum colour { RED, GREEN = RED + 2 }; typedef int (*visitor)(size);
struct list { struct list *next; visitor visit; } __attribute__((packed));
static inline int helper(size n) { return n; }
size unrelated(struct list *);
# 2 "list.c" 2
static const char *names[] = { "a;", "}" }, *other = "x";
static __attribute__((always_inline)) int green(struct list *l) { return helper(GREEN) + *names[0] - -1; }
"#;

    #[test]
    fn a_function_brings_just_what_it_needs() {
        let unit = TranslationUnit::new(TEXT);
        let functions = unit.functions(100);
        assert_eq!(functions.iter().map(|&function| unit.name(function)).collect::<Vec<_>>(), ["green_alone"]);
        let c: String = unit.lines(&functions).into_iter().map(|line| line.1).collect();
        for wanted in
            ["long size", "enum colour", "* visitor", "packed", "\nint helper ( size n ) ;", "\"a;\"", "- - 1"]
        {
            assert!(c.contains(wanted), "{wanted} is not in {c}");
        }
        assert!(["unrelated", "static", "always_inline"].iter().all(|unwanted| !c.contains(unwanted)), "{c}");
        assert!(unit.functions(5).is_empty());
    }

    #[test]
    fn a_name_in_brackets_is_declared() {
        let unit = TranslationUnit::new("char *(text)(int); char *(first)(void) { return text(1); }");
        assert_eq!(unit.name(1), "first_alone");
        assert_eq!(unit.lines(&[1]).len(), 2);
    }

    #[test]
    fn any_text_gives_one_line_an_item() {
        let (mut rng, words) = (SmallRng::seed_from_u64(1), TEXT.split_whitespace().collect::<Vec<_>>());
        for _ in 0..2000 {
            let text: Vec<&str> = (0..rng.random_range(0..30)).map(|_| *words.choose(&mut rng).unwrap()).collect();
            let text = text.join(" ");
            let unit = TranslationUnit::new(&text);
            assert!(unit.lines(&unit.functions(100)).iter().all(|line| line.1.matches('\n').count() == 1), "{text}");
        }
    }
}

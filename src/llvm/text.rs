//! A module's text as a list of entities, from which smaller modules can be made.
//!
//! LLVM works on one module with one core, and can only take functions out of a copy of it all. An excerpt of the text
//! costs just its own size.

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};
use std::sync::LazyLock;

use rayon::prelude::*;
use regex::{Captures, Regex};
use rustc_hash::FxHashMap;

const NAME: &str = r#"@"[^"]*"|@[-\w$.]+|[!#]\d+"#;
const LINKAGE: &str = "(?:(?:private|internal|external|common|weak|weak_odr|linkonce_odr) )?";

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("valid")
}

/// It takes in strings too, so that no name is found inside one.
static MENTION: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r#"{NAME}|"[^"]*""#)));
static FUNCTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(r"\Adefine {LINKAGE}(.*?)(?: personality ptr (?:{NAME}))?(?: !\w+ !\d+)* \{{\n"))
});
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(r"\A({NAME}) = {LINKAGE}((?:[\w()]+ )*?)(global|constant|alias) (\[\d+ x i8\])?"))
});

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Function,
    /// Or an alias.
    Variable,
    /// A declaration, a group of attributes, a node of metadata, or a constant whose address means nothing.
    /// Any number of modules may have one.
    Repeatable,
    /// What every excerpt needs, such as the target.
    Setting,
}

pub struct Entity<'t> {
    pub kind: Kind,
    /// With its sigil. A setting has none.
    pub name: &'t str,
    pub text: &'t str,
}

/// How an excerpt holds an entity.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Own,
    /// Another excerpt defines it, and this one may inline it.
    Shown,
    Declared,
}

pub struct Text<'t> {
    whole: &'t str,
    pub entities: Vec<Entity<'t>>,
    /// For each, the entities that it names.
    mentions: Vec<Vec<usize>>,
    by_name: FxHashMap<&'t str, usize>,
}

impl<'t> Text<'t> {
    /// `text` must be laid out as LLVM prints it, with a line for each entity but a function.
    pub fn of(text: &'t str) -> Text<'t> {
        let (mut entities, mut rest) = (Vec::new(), text);
        while !rest.is_empty() {
            let ending = if rest.starts_with("define ") { "\n}" } else { "\n" };
            let (next, after) = rest.split_at(rest.find(ending).map_or(rest.len(), |at| at + ending.len()));
            entities.extend(Entity::of(next.trim_end()));
            rest = after;
        }
        let by_name = entities.iter().zip(0..).map(|(entity, index)| (entity.name, index)).collect();
        let mut text = Text { whole: text, entities, mentions: Vec::new(), by_name };
        text.mentions = text.entities.par_iter().map(|entity| text.mentioned_in(entity.text)).collect();
        text
    }

    fn mentioned_in(&self, text: &str) -> Vec<usize> {
        let mut all = Vec::from_iter(names(text).filter_map(|name| self.by_name.get(name).copied()));
        all.sort_unstable();
        all.dedup();
        all
    }

    pub fn all(&self, kind: Kind) -> impl Iterator<Item = usize> {
        (0..self.entities.len()).filter(move |&index| self.entities[index].kind == kind)
    }

    /// The functions, in runs of about `n_lines` lines. Whether a run ends at a function depends on that one alone,
    /// so a change to one leaves the other runs as they were.
    pub fn runs(&self, n_lines: usize) -> Vec<Vec<usize>> {
        let ends_run = |&index: &usize| {
            let function = &self.entities[index];
            crc32fast::hash(function.name.as_bytes()) as usize % n_lines < function.n_lines()
        };
        Vec::from_iter(self.all(Kind::Function)).split_inclusive(ends_run).map(<[usize]>::to_vec).collect()
    }

    /// What a module must hold to define `own`. `role_of` decides for the other functions and variables.
    pub fn excerpt(&self, own: &[usize], role_of: impl Fn(&Entity) -> Role) -> BTreeMap<usize, Role> {
        let mut roles: BTreeMap<usize, Role> =
            own.iter().copied().chain(self.all(Kind::Setting)).map(|index| (index, Role::Own)).collect();
        let named = roles.keys().flat_map(|&index| &self.mentions[index]);
        // What only a shown function names is declared, or a chain of small ones would be in every excerpt.
        let mut pending = VecDeque::from_iter(named.map(|&index| (index, true)));
        while let Some((index, may_be_shown)) = pending.pop_front() {
            let entity = &self.entities[index];
            roles.entry(index).or_insert_with(|| {
                let role = match entity.kind {
                    Kind::Function if !may_be_shown && !entity.must_be_inlined() => Role::Declared,
                    Kind::Function | Kind::Variable => role_of(entity),
                    Kind::Repeatable | Kind::Setting => Role::Own,
                };
                let named = if role == Role::Declared {
                    self.mentioned_in(&entity.declaration())
                } else {
                    self.mentions[index].clone()
                };
                pending.extend(named.into_iter().map(|index| (index, false)));
                role
            });
        }
        roles
    }

    /// The module that `excerpt` stands for. `define` gives the text of its own entities.
    pub fn write(&self, excerpt: &BTreeMap<usize, Role>, define: impl Fn(usize) -> Cow<'t, str>) -> String {
        let spell = |(&index, role): (&usize, &Role)| match role {
            Role::Own => define(index),
            Role::Shown => self.entities[index].with_linkage("available_externally").into(),
            Role::Declared => self.entities[index].declaration().into(),
        };
        Vec::from_iter(excerpt.iter().map(spell)).join("\n")
    }

    /// An entity, with its attributes and metadata in the place of their numbers, which mean nothing in another module.
    /// No node of that may name another.
    pub fn standing_alone(&self, index: usize) -> String {
        let spell = |found: &Captures| {
            let group = self.by_name.get(&found[0]).filter(|_| found[0].starts_with(['#', '!']));
            let contents = group.and_then(|&group| self.entities[group].text.split_once(" = "));
            contents
                .map_or(&found[0], |(_, all)| all.strip_prefix('{').map_or(all, |list| list.trim_end_matches('}')))
                .to_owned()
        };
        MENTION.replace_all(self.entities[index].text, spell).into_owned()
    }

    /// The whole text, with new text for some entities. Those must come in order.
    pub fn replacing(&self, changes: impl Iterator<Item = (usize, String)>) -> String {
        let (mut text, mut copied) = (String::new(), 0);
        for (index, new) in changes {
            let old = self.entities[index].text;
            let start = old.as_ptr().addr() - self.whole.as_ptr().addr();
            text.extend([&self.whole[copied..start], &new]);
            copied = start + old.len();
        }
        text + &self.whole[copied..]
    }
}

impl<'t> Entity<'t> {
    /// `None` for comments, and for named metadata that is not LLVM's.
    fn of(text: &'t str) -> Option<Entity<'t>> {
        let name = names(text).next().unwrap_or_default();
        let kind = match text.split(' ').next()? {
            "" | ";" => return None,
            "define" => Kind::Function,
            "declare" | "attributes" => Kind::Repeatable,
            _ if text.starts_with('@') => {
                let starts = [" = external ", " = extern_weak ", " = private unnamed_addr constant "];
                let is_repeatable = starts.iter().any(|start| text[name.len()..].starts_with(start));
                if is_repeatable { Kind::Repeatable } else { Kind::Variable }
            }
            first if first == name => Kind::Repeatable,
            first if first.starts_with('!') && !first.starts_with("!llvm.") => return None,
            _ => return Some(Entity { kind: Kind::Setting, name: "", text }),
        };
        Some(Entity { kind, name, text })
    }

    /// Of a function whose attributes are spelled out.
    pub fn must_be_inlined(&self) -> bool {
        self.text.lines().next().is_some_and(|heading| heading.ends_with(" alwaysinline {"))
    }

    pub fn n_lines(&self) -> usize {
        self.text.lines().count()
    }

    /// In place of its own linkage and visibility.
    pub fn with_linkage(&self, linkage: &str) -> String {
        let start = if self.kind == Kind::Function { "define ".len() } else { self.name.len() + " = ".len() };
        let (before, rest) = self.text.split_at(start);
        let (word, after) = rest.split_once(' ').unwrap_or_default();
        match word {
            "hidden" if linkage != "internal" => format!("{before}{linkage} {rest}"),
            "hidden" | "internal" | "private" => format!("{before}{linkage} {after}"),
            _ => format!("{before}{linkage} {rest}"),
        }
    }

    fn declaration(&self) -> String {
        if self.kind == Kind::Function {
            return format!("declare {}", &FUNCTION.captures(self.text).expect("it is a definition")[1]);
        }
        let found = VARIABLE.captures(self.text).expect("it is a definition");
        let keyword = if &found[3] == "constant" { "constant" } else { "global" };
        let ty = found.get(4).map_or("[0 x i8]", |bytes| bytes.as_str());
        let alignment = self.text.rsplit_once(", align ").and_then(|(_, bytes)| bytes.parse().ok()).unwrap_or(1u64);
        format!("{} = external {}{keyword} {ty}, align {alignment}", self.name, &found[2])
    }
}

fn names(text: &str) -> impl Iterator<Item = &str> {
    MENTION.find_iter(text).map(|found| found.as_str()).filter(|found| !found.starts_with('"'))
}

#[cfg(test)]
mod tests {
    use inkwell::context::Context;
    use rand::prelude::*;

    use super::*;
    use crate::llvm::{parse_and_verify, quoted};

    const ODD_NAMES: [&str; 6] = ["plain", "two words", "@plain", "\"#0 {\n}", " = alias !1", "x) !dbg !0"];

    /// A module as LLVM prints it, whose entities name one another at random.
    fn drawn(seed: u64) -> String {
        let (mut random, mut ir) = (StdRng::seed_from_u64(seed), String::new());
        let name = |kind: &str, number: usize| format!("@{}", quoted(format!("{}{kind}{number}", ODD_NAMES[number])));
        for (number, odd) in ODD_NAMES.iter().enumerate() {
            let mut any = |kind: &str| name(kind, random.random_range(0..ODD_NAMES.len()));
            let [function, variable, alias, text] = ["f", "v", "a", "t"].map(|kind| name(kind, number));
            ir += &format!(
                "{text} = private unnamed_addr constant [{} x i8] c{}
                {variable} = hidden thread_local(initialexec) global ptr {}, align 32
                {alias} = weak thread_local alias i8, ptr {}
                define hidden void {function}(ptr %p) nounwind {{
                  call void {}(ptr {}) cold
                  %x = load ptr, ptr {}, !nontemporal !{{i32 1}}
                  ret void
                }}\n",
                odd.len(),
                quoted(odd),
                any("f"),
                any("v"),
                any("f"),
                any("t"),
                any("a"),
            );
        }
        parse_and_verify(&Context::create(), ir.as_bytes(), "whole").unwrap().to_string()
    }

    #[test]
    fn excerpts_are_modules_that_define_each_function_once() {
        for seed in 0..40 {
            let printed = drawn(seed);
            let (text, context) = (Text::of(&printed), Context::create());
            let whole = context.create_module("");
            for own in text.runs(8).into_iter().chain([text.all(Kind::Variable).collect()]) {
                let excerpt = text.excerpt(&own, |entity| {
                    if entity.kind == Kind::Function && entity.name.len() % 2 == 0 {
                        Role::Shown
                    } else {
                        Role::Declared
                    }
                });
                let written = text.write(&excerpt, |index| text.entities[index].text.into());
                whole.link_in_module(parse_and_verify(&context, written.as_bytes(), "part").unwrap()).unwrap();
            }
            let sizes = Vec::from_iter(whole.get_functions().map(|function| function.count_basic_blocks()));
            assert_eq!(sizes, [1; ODD_NAMES.len()], "{printed}");
            assert!(whole.get_globals().all(|variable| !variable.is_declaration()), "{printed}");
        }
    }

    #[test]
    fn functions_that_stand_alone_make_the_same_module() {
        for seed in 0..20 {
            let printed = drawn(seed);
            let text = Text::of(&printed);
            let spelled = text.replacing(text.all(Kind::Function).map(|index| (index, text.standing_alone(index))));
            assert!(spelled.contains("!nontemporal !{i32 1}") && spelled.contains(" cold \n"), "{spelled}");
            let again = parse_and_verify(&Context::create(), spelled.as_bytes(), "whole").unwrap().to_string();
            assert_eq!(again, printed);
        }
    }

    #[test]
    fn a_declaration_keeps_what_code_depends_on() {
        let declared = |text| Entity::of(text).unwrap().declaration();
        assert_eq!(
            declared("@a = hidden thread_local(localexec) global [64 x i8] zeroinitializer, align 16"),
            "@a = external hidden thread_local(localexec) global [64 x i8], align 16"
        );
        assert_eq!(declared(r#"@a = constant [9 x i8] c", align 8""#), "@a = external constant [9 x i8], align 1");
        assert_eq!(
            declared("define weak fastcc signext i32 @f(i32 zeroext %a) #1 !dbg !4 {\n  ret i32 0\n}"),
            "declare fastcc signext i32 @f(i32 zeroext %a) #1"
        );
    }

    #[test]
    fn a_longer_function_leaves_distant_runs_alone() {
        let runs = |n_fences: usize| {
            let body = |number| "  fence acquire\n".repeat(if number == 100 { n_fences } else { 3 });
            let define = |number| format!("define void @f{number}() {{\n{}  ret void\n}}\n", body(number));
            Text::of(&(0..200).map(define).collect::<String>()).runs(60)
        };
        let (before, after) = (runs(3), runs(90));
        assert!(before.len() > 10);
        assert!(before.iter().all(|run| run.contains(&100) || after.contains(run)));
    }
}

//! No file of src, and no folder, depends on itself by way of others.
//!
//! A file depends on the file that defines each item it names. Method calls are not followed, since that takes types.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::{Graph, algo::tarjan_scc};
use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Item, UseTree, Visibility};

/// The segments of a path. A module's start from the crate's root.
type Path = Vec<String>;

#[derive(Default)]
struct Module {
    file: String,
    children: Vec<String>,
    /// The items of those children that have no file of their own.
    inline: BTreeMap<String, Vec<Item>>,
    defined: BTreeSet<String>,
    /// A glob's name is `*`.
    imports: Vec<(String, Path)>,
    private_imports: Vec<Path>,
    /// The paths in its code.
    mentions: Vec<Path>,
    /// The variables met so far in the current function, which hide items of the same name.
    variables: BTreeSet<String>,
}

impl Module {
    fn mention(&mut self, path: Path) {
        if !matches!(&path[..], [name] if self.variables.contains(name)) {
            self.mentions.push(path);
        }
    }

    fn import(&mut self, tree: &UseTree, mut path: Path, is_private: bool) {
        let name = match tree {
            UseTree::Path(step) => return self.import(&step.tree, join(&path, &step.ident.to_string()), is_private),
            UseTree::Group(all) => return all.items.iter().for_each(|one| self.import(one, path.clone(), is_private)),
            UseTree::Glob(_) => "*".into(),
            UseTree::Name(leaf) => {
                path.extend((leaf.ident != "self").then(|| leaf.ident.to_string()));
                path[path.len() - 1].clone()
            }
            UseTree::Rename(leaf) => {
                path.extend((leaf.ident != "self").then(|| leaf.ident.to_string()));
                leaf.rename.to_string()
            }
        };
        self.private_imports.extend(is_private.then(|| path.clone()));
        self.imports.push((name, path));
    }
}

impl Visit<'_> for Module {
    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        let conditions = item.attrs.iter().filter_map(|attribute| attribute.meta.require_list().ok());
        if !conditions.filter(|list| list.path.is_ident("cfg")).any(|list| list.tokens.to_string().contains("test")) {
            self.children.push(item.ident.to_string());
            if let Some((_, items)) = &item.content {
                self.inline.entry(item.ident.to_string()).or_default().extend(items.clone());
            }
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.import(&item.tree, Path::new(), matches!(item.vis, Visibility::Inherited));
    }

    fn visit_signature(&mut self, signature: &syn::Signature) {
        self.variables.clear();
        visit::visit_signature(self, signature);
    }

    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        match pattern.ident.to_string() {
            constant if constant.starts_with(char::is_uppercase) => self.mention(vec![constant]),
            variable => _ = self.variables.insert(variable),
        }
        visit::visit_pat_ident(self, pattern);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.mention(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    /// A macro's arguments have no grammar, so each run of `a::b` counts, unless it is a field or a method.
    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        let (mut path, mut punctuation) = (Path::new(), String::new());
        for token in tokens.clone() {
            match token {
                TokenTree::Punct(mark) => {
                    punctuation.push(mark.as_char());
                    continue;
                }
                TokenTree::Ident(name) if punctuation == "::" => path.push(name.to_string()),
                TokenTree::Ident(name) if punctuation != "." => {
                    self.mention(std::mem::replace(&mut path, vec![name.to_string()]));
                }
                TokenTree::Group(group) => self.visit_token_stream(&group.stream()),
                _ => {}
            }
            punctuation.clear();
        }
        self.mention(path);
    }
}

fn join(path: &[String], name: &str) -> Path {
    [path, &[name.into()]].concat()
}

fn name_of(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        Item::Union(item) => &item.ident,
        _ => return None,
    };
    Some(name.to_string())
}

struct Crate(BTreeMap<Path, Module>);

impl Crate {
    fn load(read: impl Fn(&str) -> Option<String>) -> Crate {
        let parse = |stem: &str| {
            let mut files = [format!("{stem}.rs"), format!("{stem}/mod.rs")].into_iter();
            let (text, file) = files.find_map(|file| Some((read(&file)?, file))).expect(stem);
            (syn::parse_file(&text).expect(&file).items, file)
        };
        let (mut modules, mut waiting) = (BTreeMap::new(), vec![(Path::new(), parse("lib"))]);
        while let Some((path, (items, file))) = waiting.pop() {
            let mut module = Module { file, defined: items.iter().filter_map(name_of).collect(), ..Module::default() };
            items.iter().for_each(|item| module.visit_item(item));
            for child in &module.children {
                let inline = module.inline.get(child).map(|items| (items.clone(), module.file.clone()));
                let path = join(&path, child);
                waiting.push((path.clone(), inline.unwrap_or_else(|| parse(&path.join("/")))));
            }
            modules.insert(path, module);
        }
        Crate(modules)
    }

    /// The paths that `from` imports as `name`. A lone name is another crate's, or an item that is already in scope.
    fn imports<'a>(&'a self, from: &[String], name: &'a str) -> impl Iterator<Item = &'a Path> {
        let imports = self.0[from].imports.iter();
        imports.filter(move |(alias, path)| alias == name && path[..] != [name]).map(|(_, path)| path)
    }

    /// The module that `path` names in `from`, if it is one of this crate's.
    fn module(&self, from: &[String], path: &[String]) -> Option<Path> {
        path.iter().try_fold(from.to_vec(), |at, name| match name.as_str() {
            "crate" => Some(Path::new()),
            "self" => Some(at),
            "super" => Some(at.split_last()?.1.to_vec()),
            _ if self.0[&at].children.contains(name) => Some(join(&at, name)),
            _ => self.imports(&at, name).filter(|path| path[0] != *name).find_map(|path| self.module(&at, path)),
        })
    }

    /// The module that defines the item that `path` names in `from`, and the item's name.
    /// `seen` holds the look-ups under way, since globs may lead back to them.
    fn definition(&self, from: &[String], path: &[String], seen: &[Path]) -> Option<(Path, String)> {
        let (at, depth) = (0..path.len()).rev().find_map(|depth| Some((self.module(from, &path[..depth])?, depth)))?;
        let name = &path[depth];
        if self.0[&at].defined.contains(name) {
            return Some((at, name.clone()));
        } else if seen.contains(&join(&at, name)) {
            return None;
        }
        let seen = [seen, &[join(&at, name)]].concat();
        let globs = self.imports(&at, "*").filter_map(|glob| self.module(&at, glob));
        let mut imports = self.imports(&at, name).peekable();
        // What is named outright, and is neither imported nor a module, is a macro's work.
        let is_from_macro = depth > 0 && imports.peek().is_none() && !self.0[&at].children.contains(name);
        imports
            .find_map(|import| self.definition(&at, import, &seen))
            .or_else(|| globs.into_iter().find_map(|glob| self.definition(&glob, &path[depth..], &seen)))
            .or_else(|| is_from_macro.then(|| (at.clone(), name.clone())))
    }

    /// Each circle among the groups that `group` puts the files in, as a line for each of its edges.
    fn circles(&self, group: fn(&str) -> &str) -> Vec<String> {
        let mut edges = BTreeMap::<_, BTreeSet<String>>::new();
        for (at, module) in &self.0 {
            let items = module.private_imports.iter().filter(|path| self.module(at, path).is_none());
            for (home, name) in items.chain(&module.mentions).filter_map(|path| self.definition(at, path, &[])) {
                edges.entry((group(&module.file), group(&self.0[&home].file))).or_default().insert(name);
            }
        }
        let mut graph = Graph::<&str, ()>::new();
        let groups = BTreeSet::from_iter(self.0.values().map(|module| group(&module.file)));
        let nodes = BTreeMap::from_iter(groups.into_iter().map(|name| (name, graph.add_node(name))));
        graph.extend_with_edges(edges.keys().map(|(from, to)| (nodes[from], nodes[to])));
        let describe = |circle: Vec<_>| {
            let is_inside = |name| circle.contains(&nodes[name]);
            let inside = edges.iter().filter(|((from, to), _)| from != to && is_inside(from) && is_inside(to));
            let line = |((from, to), names): (&(_, _), &BTreeSet<String>)| {
                format!("{from} -> {to}: {}\n", Vec::from_iter(names.clone()).join(", "))
            };
            inside.map(line).collect()
        };
        tarjan_scc(&graph).into_iter().filter(|circle| circle.len() > 1).map(describe).collect()
    }
}

fn file(file: &str) -> &str {
    file
}

fn folder(file: &str) -> &str {
    file.split(['/', '.']).next().unwrap()
}

fn assert_no_circles(group: fn(&str) -> &str) {
    let read = |file: &str| std::fs::read_to_string(format!("{}/src/{file}", env!("CARGO_MANIFEST_DIR"))).ok();
    let circles = Crate::load(read).circles(group);
    assert!(circles.is_empty(), "move items to break these circles:\n\n{}", circles.join("\n"));
}

#[test]
fn no_files_form_a_circle() {
    assert_no_circles(file);
}

#[test]
fn no_folders_form_a_circle() {
    assert_no_circles(folder);
}

#[test]
fn circles_are_found_through_re_exports_globs_and_macros_but_not_through_tests() {
    let files = BTreeMap::from([
        ("lib.rs", "mod shapes; mod paint; pub use paint::Brush as Tool;"),
        (
            "shapes/mod.rs",
            "mod line; mod point; mod ring; pub use {line::Line, point::*, ring::draw};
            struct Plane(Line); fn hide(draw: u8) -> u8 { draw }",
        ),
        ("shapes/line.rs", "use super::{Plane, Point}; made_by_macro!(Line);"),
        ("shapes/point.rs", "pub struct Point; #[cfg(test)] mod tests { use super::super::Line; }"),
        ("shapes/ring.rs", "pub fn draw(_: super::Plane) { vec![crate::Tool::new()]; }"),
        ("paint.rs", "use crate::shapes::{self}; pub struct Brush(shapes::Point); #[cfg(test)] mod tests;"),
    ]);
    let tree = Crate::load(|file| files.get(file).map(|text| text.to_string()));
    assert_eq!(tree.circles(file), ["shapes/line.rs -> shapes/mod.rs: Plane\nshapes/mod.rs -> shapes/line.rs: Line\n"]);
    assert_eq!(tree.circles(folder), ["paint -> shapes: Point\nshapes -> paint: Brush\n"]);
}

//! Compiles the modules of linked files, and links one with its libraries and the loader.

use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::targets::FileType;
use serde::{Deserialize, Serialize};

use super::compile::{Kind, adapt, full_pipeline, optimise};
use super::data_folders::redirect;
use super::options::{Emit, Level, RecompileOptions};
use super::target::Target;
use super::{boundary, parts};
use crate::headers::boundary::BUNDLE;
use crate::isa::Isa;
use crate::llvm::parse_and_verify;
use crate::llvm::value::resolve_aliases;
use crate::metadata::{self, IMAGE, Linked, Metadata};
use crate::system::{self, Cached};
use crate::tools;

/// The port's own code lies this far above an image at a fixed address.
const TEXT_ALIGNMENT: u64 = 1 << 24;

/// For code that a compiler has optimised once. It is much quicker than LLVM's own, and its code a little slower.
const SHORT_PIPELINE: &str = "function(lower-expect,sroa,early-cse,simplifycfg),\
    cgscc(inline,function-attrs,function(sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,\
    loop-mssa(licm<allowspeculation>),dse,adce)),\
    elim-avail-extern,globaldce,function(infer-alignment,loop-sink,div-rem-pairs,tailcallelim,simplifycfg)";

/// One linked file's code for a target.
#[derive(Deserialize, Serialize)]
pub struct Compiled {
    linked: Linked,
    source_triple: String,
    /// In Base64.
    objects: Vec<String>,
}

/// How all the modules of one port are compiled.
pub struct Bundler<'a> {
    target: Target<'a>,
    options: &'a RecompileOptions,
    is_cached: bool,
}

impl<'a> Bundler<'a> {
    pub fn new(target: &'a Isa, options: &'a RecompileOptions, is_cached: bool) -> Result<Self> {
        target.require_target()?;
        ensure!(options.sanitize.is_none(), "a linked file cannot be sanitized, since all its data is one variable");
        Ok(Bundler { target: Target::new(target, options)?, options, is_cached })
    }

    /// What `recompile` makes of `module`, with the libraries that it carries.
    pub(super) fn recompile<'c>(
        &self,
        context: &'c Context,
        module: Module<'c>,
        metadata: &Metadata,
        name: &str,
    ) -> Result<Vec<u8>> {
        let is_executable = metadata.linked.as_ref().is_some_and(|linked| linked.is_executable);
        let libraries = metadata::carried(&module).with_context(|| name.to_owned())?;
        ensure!(
            self.options.emit != Emit::Obj,
            "{name} is of a linked file, which needs its loader; leave out --emit, for an executable or a shared library"
        );
        self.adapt(context, &module, metadata, name, is_executable)?;
        if self.options.emit != Emit::Exe {
            optimise(context, &module, &self.target, &self.pipeline(&module, is_executable), self.options)?;
            let is_llvm = self.options.emit == Emit::Llvm;
            return if is_llvm {
                Ok(module.to_string().into_bytes())
            } else {
                self.target.emit(&module, FileType::Assembly)
            };
        }
        let compile = |(): &mut (), (name, ir): &(String, Vec<u8>)| self.compile(ir, name, is_executable);
        let (own, others) = std::thread::scope(|scope| {
            let others = scope.spawn(|| system::in_turns(&libraries, |(_, ir)| ir.len(), compile));
            (self.generate(context, module, metadata, ""), others.join().expect("compiling does not panic"))
        });
        self.link(&Vec::from_iter([own.with_context(|| name.to_owned())?].into_iter().chain(others?)), &[])
    }

    /// The code of a file that is to be part of an executable, or else of a shared library.
    pub fn compile(&self, ir: &[u8], name: &str, is_for_executable: bool) -> Result<Compiled> {
        self.cache("compiled", &[format!("{name} {is_for_executable}").as_bytes(), ir]).or_make(|| {
            let context = Context::create();
            let module = parse_and_verify(&context, ir, name)?;
            let metadata = Metadata::read(&module).with_context(|| name.to_owned())?;
            self.adapt(&context, &module, &metadata, name, is_for_executable)?;
            self.generate(&context, module, &metadata, name).with_context(|| name.to_owned())
        })
    }

    /// A compiler has already inlined what it saw fit, so little is lost by optimising each part alone.
    /// No other file of the bundle may have `name`.
    fn generate<'c>(
        &self,
        context: &'c Context,
        module: Module<'c>,
        metadata: &Metadata,
        name: &str,
    ) -> Result<Compiled> {
        let linked = metadata.linked.clone().context("it is not of a linked file")?;
        let pipeline = &self.pipeline(&module, linked.is_executable);
        let part = |text: &str| {
            let context = Context::create();
            let make = || self.object(&context, &parse_and_verify(&context, text.as_bytes(), "a part")?, pipeline);
            self.cache("part", &[pipeline.as_bytes(), text.as_bytes()]).or_make(make)
        };
        let objects = if parts::is_large(&module) {
            parts::compile(module, name, true, part)?
        } else {
            vec![self.object(context, &module, pipeline)?]
        };
        Ok(Compiled { linked, source_triple: metadata.triple.clone(), objects })
    }

    /// A library is compiled once for many ports. A better CPU, or the C of the routines, gives the loop passes work.
    fn pipeline(&self, module: &Module, is_executable: bool) -> String {
        let is_usual = is_executable && self.options.level == Level::O2 && self.options.cpu.is_none();
        if is_usual && !boundary::uses_routines(module) { SHORT_PIPELINE.into() } else { full_pipeline(self.options) }
    }

    fn object<'c>(&self, context: &'c Context, module: &Module<'c>, pipeline: &str) -> Result<String> {
        optimise(context, module, &self.target, pipeline, self.options)?;
        Ok(BASE64_STANDARD.encode(self.target.emit(module, FileType::Object)?))
    }

    fn cache(&self, stem: &str, inputs: &[&[u8]]) -> Cached {
        let identity = self.target.identity();
        if self.is_cached { Cached::new(stem, &[&[identity.as_bytes()], inputs].concat()) } else { Cached::default() }
    }

    fn adapt<'c>(
        &self,
        context: &'c Context,
        module: &Module<'c>,
        metadata: &Metadata,
        name: &str,
        is_for_executable: bool,
    ) -> Result<()> {
        resolve_aliases(module, is_for_executable);
        if let Some((addresses, image)) =
            metadata.linked.as_ref().and_then(|linked| linked.addresses.as_ref().zip(module.get_global(IMAGE)))
        {
            let address = context.i64_type().const_int(addresses.start, false);
            image
                .as_pointer_value()
                .replace_all_uses_with(address.const_to_pointer(context.ptr_type(Default::default())));
        }
        let kind = Kind { is_for_executable, is_closed: false };
        adapt(context, module, metadata, &self.target, kind, self.options).with_context(|| name.to_owned())
    }

    /// The first of `files` is the one that was named, and the others are the libraries that it needs.
    /// The port reads `data_folders` from a copy.
    pub fn link(&self, files: &[Compiled], data_folders: &[String]) -> Result<Vec<u8>> {
        let (isa, root, scratch) = (self.target.isa, &files[0].linked, tempfile::tempdir()?);
        let (mut linker, output) = (tools::gcc(isa), scratch.path().join("port"));
        let mut objects = files
            .iter()
            .flat_map(|file| &file.objects)
            .map(|object| BASE64_STANDARD.decode(object))
            .collect::<Result<Vec<_>, _>>()?;
        // A library that only ported code opens uses the program's.
        if root.is_executable || root.is_for_native_code {
            objects.push(boundary::loader(&files[0].source_triple, &self.target, root)?);
        }
        let mut add = |name: String, bytes: &[u8]| {
            let path = scratch.path().join(name);
            linker.arg(&path);
            std::fs::write(path, bytes)
        };
        objects.iter().enumerate().try_for_each(|(index, object)| add(format!("lifted-{index}.o"), object))?;
        add("bundle.c".into(), BUNDLE.as_bytes())?;
        linker.args(["-O2", "-fPIC"]).args(kind_flags(root));
        if !data_folders.is_empty() {
            redirect(&mut linker, scratch.path(), data_folders, &files[0].source_triple)?;
        }
        let native = files
            .iter()
            .flat_map(|file| &file.linked.native_libraries)
            .map(|name| format!("-l:{}", Path::new(name).file_name().unwrap_or_default().display()));
        // What only `dlsym` may ask for is referred to weakly, which would not keep its library.
        linker.args(&self.options.linker_arguments).arg("-Wl,--no-as-needed").args(native).args(["-lm", "-lresolv"]);
        tools::or_missing_sysroot(tools::run(linker.arg("-o").arg(&output)), isa, tools::gcc(isa))?;
        system::read(&output)
    }
}

fn kind_flags(root: &Linked) -> Vec<String> {
    let kind = match root {
        Linked { is_executable: true, .. } => &["-DEXECUTABLE", "-rdynamic"][..],
        Linked { is_for_native_code: true, .. } => &["-DFOR_NATIVE_CODE", "-shared"],
        _ => &["-shared"],
    };
    let above = root
        .addresses
        .iter()
        .map(|addresses| format!("-Wl,-Ttext-segment={:#x}", addresses.end.next_multiple_of(TEXT_ALIGNMENT)));
    // Binding a function at its first call takes KiBs of stack, and a static executable's threads get just what they ask for.
    let binding = root.is_static.then_some(&"-Wl,-z,now");
    kind.iter()
        .chain(binding)
        .map(|&flag| flag.into())
        .chain(above.flat_map(|start| ["-no-pie".into(), start]))
        .collect()
}

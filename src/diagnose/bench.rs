//! Compiles a small function, and runs its instructions on the reference machine.

use std::sync::Arc;

use anyhow::{Context, Result, bail};

use crate::check::{Machine, Stepped};
use crate::effect::low_bits;
use crate::isa::{Class, Isa, Slot};
use crate::read::{self, Decoded, Decoder, Role};
use crate::tools::{self, Compiler};

const FLAGS: &str = "-S -O2 -fomit-frame-pointer -fno-stack-protector -fcf-protection=none";

pub struct Bench {
    pub isa: &'static Isa,
    pub machine: Machine,
}

impl Bench {
    pub fn start(isa: &'static Isa) -> Result<Bench> {
        let machine =
            Machine::start(isa).context("the probe does not start; see `tools.emulator` and `probe.areas`")?;
        Ok(Bench { isa, machine })
    }

    /// The instructions of the one function in `c`, up to its return.
    pub fn compile(&self, c: &str) -> Result<Vec<Arc<Decoded>>> {
        let assembly = tools::compile_text(&mut Compiler::Gcc.start(self.isa, FLAGS), c)?;
        let program = read::assembly(self.isa, "check.s", assembly)?;
        let mut body = Vec::new();
        for instruction in Decoder::new(&program).sweep() {
            match &instruction.decoded {
                Ok(decoded) if decoded.role == Role::Return => return Ok(body),
                Ok(decoded) => body.extend(decoded.role.has_effect().then(|| decoded.clone())),
                Err(cause) => bail!("in `{c}`, `{}`: {cause}", program.refusal(instruction.place, "").source),
            }
        }
        bail!("`syntax.return` matches no instruction of `{c}`")
    }

    /// A different value in every register. Each is an address at which nothing is mapped, and a double.
    pub fn marked_registers(&self) -> Vec<u128> {
        let mark = |slot: Slot| {
            let (register, number) = (self.isa.register(slot), u128::from(slot) + 1);
            match register.class {
                Class::Flag | Class::Condition => number % 2,
                Class::Integer => 1 << 40 | number << 20,
                Class::Float => (number << 100 | u128::from((number as f64 + 0.5).to_bits())) & low_bits(register.bits),
            }
        };
        self.isa.slots().iter().map(mark).collect()
    }

    /// Stops at the first use of memory.
    pub fn run(&self, body: &[Arc<Decoded>], mut registers: Vec<u128>) -> Result<Stepped> {
        for instruction in body {
            match self.machine.step(instruction, registers)? {
                Stepped::Finished(after) => registers = after,
                Stepped::Failed(cause) => bail!("`{}`: {cause}; see `probe` and each `registers.at`", instruction.text),
                reached => return Ok(reached),
            }
        }
        Ok(Stepped::Finished(registers))
    }

    pub fn name(&self, slot: Slot) -> &str {
        &self.isa.register(slot).name
    }
}

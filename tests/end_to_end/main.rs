//! Runs the real program, with the shipped model, real compilers and emulators. The tests are one executable, so that
//! it is linked once and every core stays busy.
#![cfg(feature = "llvm")]

mod agreement;
mod bad_input;
mod commands;
mod common;
mod constant_time;
mod conventions;
mod data_in_code;
mod debugging;
mod eval;
mod function_training;
mod functions;
mod gpu_box;
mod importing;
mod inputs;
mod libraries;
mod linked;
mod manual;
mod memory_order;
mod mix_ups;
mod new_isa;
mod prototypes;
mod readable;
mod reading;
mod refusals;
mod report;
mod round_trip;
mod sanitizer;
mod speed;
mod static_executables;
mod stops;
mod stricter_check;
mod training;
mod trust;
mod unwinding;
mod users_files;
mod wide;

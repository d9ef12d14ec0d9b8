//! Panics that drop values on their way, are caught, cross between threads, and end the program.

use std::panic;

struct Noisy(u32);

impl Drop for Noisy {
    fn drop(&mut self) {
        println!("dropped {} while panicking: {}", self.0, std::thread::panicking());
    }
}

fn descend(depth: u32, items: &[u32]) -> u32 {
    let level = Noisy(depth);
    if depth == 0 { items[std::env::args().count() + 2] } else { descend(depth - 1, items) + level.0 }
}

fn main() {
    let caught = panic::catch_unwind(|| descend(2, &[1, 2])).unwrap_err();
    println!("{:?}", caught.downcast_ref::<String>());
    let joined = std::thread::spawn(|| panic::resume_unwind(Box::new(Noisy(7)))).join();
    println!("{}", joined.is_err());
    descend(1, &[]);
}

//! The steps from one [`Level`](crate::Level) to the next.

mod launch;
mod loaded;
mod memory;
mod syscalls;
mod words;

pub use memory::memory;
pub use syscalls::syscalls;
pub use words::words;

//! The steps from one [`Level`](crate::Level) to the next.

mod memory;
mod words;

pub use memory::memory;
pub use words::words;

//! Scripts on whole transactions. One binary, as each is slow to link.

mod bytes;
mod cases;
mod crypto;
mod division;
mod entries;
mod examples;
mod frames;
mod independence;
mod lifted;
mod manual;
mod mutation;
mod nominal;
mod slice_costs;
mod wide;
mod witnesses;

//! Scripts on whole transactions. One binary, as each is slow to link.

mod bytes;
mod cases;
mod contracts;
mod crypto;
mod dao;
mod division;
mod entries;
mod examples;
mod frames;
mod independence;
mod known_faults;
mod lifted;
mod limits;
mod manual;
mod molecule;
mod mutation;
mod nominal;
mod proofs;
mod slice_costs;
mod transaction;
mod wide;
mod witnesses;

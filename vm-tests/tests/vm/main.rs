//! Scripts on whole transactions. One binary, as each is slow to link.

mod cases;
mod division;
mod entries;
mod examples;
mod frames;
mod independence;
mod manual;
mod mutation;
mod nominal;
mod wide;
mod witnesses;

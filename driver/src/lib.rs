//! Turns Cell source into a checked ELF.

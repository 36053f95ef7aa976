//! SVE's macros: the sequences that they emit, and what those compute.

mod addresses;
mod destinations;
mod host;
mod sequences;

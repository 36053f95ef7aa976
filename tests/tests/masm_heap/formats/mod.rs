//! Every heap macro under other representations than V8's of 2014: it is right, or refused by name.

mod agreement;
mod control;
mod design;
mod lengths;
mod objects;
mod references;
mod refusals;
mod released_lengths;
mod tables;
mod values;

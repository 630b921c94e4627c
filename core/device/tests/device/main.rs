//! Validators on a virtual clock, with flash whose power can be cut in the middle of a write.

mod application;
mod behaviour;
mod faults;
mod flash;
mod hostile;
mod parts;
mod world;

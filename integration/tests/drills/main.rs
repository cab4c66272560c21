//! Fault-injection tests. Each injects one fault under load and then compares the calls that the
//! server received with the store.

mod collector;
mod drill;
mod gateway;
mod load;
mod losses;
mod trap;

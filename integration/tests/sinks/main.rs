//! `weir collect --sinks`, against receivers on loopback that fail, stall and recover.

mod delivery;
mod file;
mod fixture;
mod formats;
mod protocols;
mod verification;

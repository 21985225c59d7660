//! Turns a real run into an offline test.

mod difference;
mod exchange;
mod export;
mod recorder;
mod recording;
mod redact;
mod replayer;
mod thread;
mod tools;

pub use recorder::Recorder;
pub use replayer::Replayer;
pub use tools::ReplayedTools;

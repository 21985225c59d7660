//! Auto traits are part of the API. These checks fail by not compiling.

use art_core::{journal::*, *};

const fn shared<T: Send + Sync + 'static>() {}
const fn movable<T: Send + Unpin + 'static>() {}

const _: () = {
    shared::<(Error, Message, Prompt, CallOptions, StreamEvent, Reply, Schema, CancelToken, Lease)>();
    shared::<(ToolContext, ToolSet, ToolOutput, Record, MemoryJournal, ThreadClaim)>();
    shared::<(Box<dyn ProviderAdapter>, Box<dyn AdapterFactory>, Box<dyn ProviderManager>, Box<dyn ReasoningEngine>)>();
    shared::<(Box<dyn Tool>, Box<dyn ToolExecutor>, Box<dyn Approver>, Box<dyn Journal>)>();
    movable::<(EventStream, AdmittedCall)>();
};

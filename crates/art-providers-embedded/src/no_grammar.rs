//! What takes the grammar's place in a build without the `constrained` feature.

use art_core::Result;

use crate::{error::unsupported, request::Form, sampler::Sampler, text::Codec};

#[derive(Default)]
pub(crate) struct Grammars {}

pub(crate) enum Grammar {}

impl Grammars {
    /// Calls can be read without a grammar, so only a forced call or a schema is an error.
    pub(crate) fn for_reply(&mut self, form: &Form, _: &Codec) -> Result<Option<Grammar>> {
        if form.must_call || form.schema.is_some() {
            return Err(unsupported("this build lacks the cargo feature `constrained`"));
        }
        Ok(None)
    }
}

impl Grammar {
    pub(crate) fn pick(&mut self, _: &mut Sampler, _: Vec<f32>, _: &Codec) -> Result<u32> {
        match *self {}
    }

    pub(crate) fn is_complete(&self) -> bool {
        match *self {}
    }
}

//! Fits what tools have attached to what a model reads.

use std::{borrow::Cow, collections::BTreeSet};

use art_core::{Media, Message, Prompt, Role};

use crate::Model;

impl Model {
    /// The prompt with a note in place of each picture or PDF from a tool that this model cannot read. If there is one,
    /// `warnings` gets a line. What the user has attached stays, since an answer without it would mislead.
    pub fn fit_prompt<'a>(&self, prompt: &'a Prompt, warnings: &mut Vec<String>) -> Cow<'a, Prompt> {
        if !prompt.has_tool_attachments() || self.takes_images && self.takes_pdfs {
            return Cow::Borrowed(prompt);
        }
        let mut unread = BTreeSet::new();
        let mut fit = |message: &Message| {
            let kinds = || message.attachments().filter_map(|media| self.unread_kind(media));
            if message.role() != Role::Tool || kinds().next().is_none() {
                return message.clone();
            }
            unread.extend(kinds());
            message.replace_attachments(|media| {
                self.unread_kind(media).map(|kind| format!("(An attachment is left out here: you cannot read {kind}.)"))
            })
        };
        let fitted = prompt.iter().map(&mut fit).collect();
        warnings
            .extend(unread.iter().map(|kind| format!("this model takes no {kind}; those from tools were left out")));
        Cow::Owned(fitted)
    }

    fn unread_kind(&self, media: &Media) -> Option<&'static str> {
        if media.is_image() {
            (!self.takes_images).then_some("pictures")
        } else {
            (!self.takes_pdfs && media.media_type == "application/pdf").then_some("PDFs")
        }
    }
}

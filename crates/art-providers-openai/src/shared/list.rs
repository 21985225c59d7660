//! A JSON array of bounded length.

use std::{fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer,
    de::{Error, SeqAccess, Visitor},
};

const MOST_ITEMS: usize = 16_384;

/// An item in memory can be a hundred times its `{}`, so the limit on a frame's bytes does not bound a `Vec` of them.
pub(crate) struct List<T>(pub(crate) Vec<T>);

impl<T> List<T> {
    /// The items of a list that may be missing.
    pub(crate) fn items(list: &Option<Self>) -> &[T] {
        list.as_ref().map_or(&[], |list| &list.0)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(ListVisitor(PhantomData))
    }
}

struct ListVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for ListVisitor<T> {
    type Value = List<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<List<T>, A::Error> {
        let mut items = Vec::with_capacity(1);
        while let Some(item) = source.next_element()? {
            if items.len() == MOST_ITEMS {
                return Err(Error::custom(format!("a list has more than {MOST_ITEMS} items")));
            }
            items.push(item);
        }
        Ok(List(items))
    }
}

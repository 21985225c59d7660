//! A cursor over the plainest JSON. `None` means only that the text is not what was asked for.

use std::borrow::Cow;

pub(super) struct Scanner<'a> {
    rest: &'a str,
}

/// Takes a key, and the scanner at its value.
type Field<'f, 'a> = &'f mut dyn FnMut(&'a str, &mut Scanner<'a>) -> Option<()>;

// Not inlined, since little code is the point.
impl<'a> Scanner<'a> {
    pub(super) fn new(json: &'a str) -> Self {
        Self { rest: json }
    }

    pub(super) fn is_at_end(&mut self) -> bool {
        self.peek().is_none()
    }

    #[inline(never)]
    pub(super) fn object(&mut self, field: Field<'_, 'a>) -> Option<()> {
        self.mark(b'{')?;
        loop {
            let key = self.plain_string()?;
            self.mark(b':')?;
            field(key, self)?;
            if self.mark(b',').is_none() {
                return self.mark(b'}');
            }
        }
    }

    pub(super) fn only_item<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.mark(b'[')?;
        let item = read(self)?;
        self.mark(b']').map(|()| item)
    }

    /// What `read` gives, and the text that it read.
    pub(super) fn with_json<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<(T, &'a str)> {
        self.peek()?;
        let start = self.rest;
        Some((read(self)?, &start[..start.len() - self.rest.len()]))
    }

    pub(super) fn string(&mut self) -> Option<Cow<'a, str>> {
        if let Some(text) = self.plain_string() {
            return Some(text.into());
        }
        let mut strings = serde_json::Deserializer::from_str(self.rest).into_iter::<String>();
        let text = strings.next()?.ok()?;
        self.rest = &self.rest[strings.byte_offset()..];
        Some(text.into())
    }

    /// A string without escapes. Any other is left unread.
    #[inline(never)]
    pub(super) fn plain_string(&mut self) -> Option<&'a str> {
        self.peek()?;
        let inside = self.rest.strip_prefix('"')?;
        let (text, rest) = inside.split_at_checked(super::plain::next_special(inside.as_bytes())?)?;
        self.rest = rest.strip_prefix('"')?;
        Some(text)
    }

    /// A whole number. What follows it is the next mark's to check.
    #[inline(never)]
    pub(super) fn count(&mut self) -> Option<u32> {
        self.peek()?;
        let (digits, rest) = self.rest.split_at_checked(self.rest.bytes().take_while(u8::is_ascii_digit).count())?;
        self.rest = rest;
        digits.parse().ok().filter(|_| digits.len() == 1 || !digits.starts_with('0'))
    }

    #[inline(never)]
    pub(super) fn null(&mut self) -> Option<()> {
        self.peek()?;
        self.rest = self.rest.strip_prefix("null")?;
        Some(())
    }

    /// Passes over a string without escapes, a whole number, `null` or an empty list.
    #[inline(never)]
    pub(super) fn skip_plain(&mut self) -> Option<()> {
        match self.peek()? {
            b'"' => self.plain_string().map(drop),
            b'n' => self.null(),
            b'[' => self.only_item(|_| Some(())),
            _ => self.count().map(drop),
        }
    }

    #[inline(never)]
    fn mark(&mut self, mark: u8) -> Option<()> {
        self.peek().filter(|next| *next == mark)?;
        self.rest = self.rest.get(1..)?;
        Some(())
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.rest.as_bytes().first()? {
                b' ' | b'\n' | b'\r' | b'\t' => self.rest = self.rest.get(1..)?,
                next => return Some(next),
            }
        }
    }
}

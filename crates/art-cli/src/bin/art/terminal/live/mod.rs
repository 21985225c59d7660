//! The rows at the bottom of a chat that still change: the reply's open block, the output of running commands, and the
//! line that is being typed. Everything else is printed above them.

mod area;
#[cfg_attr(not(unix), path = "no_keyboard.rs")]
mod keyboard;
mod typed;

use std::{
    collections::VecDeque,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use art_core::{CallId, ToolContext};

pub(super) use self::area::size;
pub(crate) use self::typed::Typed;
use self::{area::Area, keyboard::Keyboard};

/// How often keys are read and the rows are drawn.
pub(crate) const FRAME: Duration = Duration::from_millis(30);
/// How long the keys must rest, in the middle of a line, before a question is shown.
const TYPING_PAUSE: Duration = Duration::from_secs(1);

static AREA: Mutex<Option<Area>> = Mutex::new(None);

fn area() -> MutexGuard<'static, Option<Area>> {
    AREA.lock().unwrap_or_else(PoisonError::into_inner)
}

fn with_area<T>(act: impl FnOnce(&mut Area) -> T) -> Option<T> {
    area().as_mut().map(act)
}

/// Takes the terminal over until [`end`], if it can show changing rows. Says whether it can.
pub(crate) fn begin(draft: &mut String) -> bool {
    if !super::can_ask() || super::is_dumb() {
        return false;
    }
    let Ok(keyboard) = Keyboard::open() else { return false };
    let mut fresh = Area::default();
    fresh.keyboard = Some(keyboard);
    fresh.typed.draft = std::mem::take(draft);
    *area() = Some(fresh);
    true
}

/// Brings the rows up to date, and gives the lines that have been entered. `waiting` are earlier ones that are not sent.
pub(crate) fn refresh(waiting: &VecDeque<String>) -> Vec<String> {
    let refresh = |area: &mut Area| {
        area.read_keys();
        area.draw(waiting);
        area.typed.lines.drain(..).collect()
    };
    with_area(refresh).unwrap_or_default()
}

/// Has a line that was sent to the run printed, once no question is on the screen.
pub(crate) fn show_sent(line: &str) {
    with_area(|area| area.sent.push(line.to_owned()));
}

/// Gives the terminal back, and what is left of the keys.
pub(crate) fn end() -> Typed {
    let Some(mut area) = area().take() else { return Typed::default() };
    area.read_keys();
    area.end_reply();
    area.print_sent();
    area.erase();
    area.typed
}

/// Lets `print` write whole lines above the rows.
pub(super) fn above<T>(print: impl FnOnce() -> T) -> T {
    let mut area = area();
    if let Some(area) = area.as_mut() {
        area.erase();
    }
    print()
}

/// Says whether the text is taken, to be shown as Markdown.
pub(super) fn add_to_reply(text: &str) -> bool {
    with_area(|area| area.add_to_reply(text)).is_some()
}

pub(super) fn end_reply() {
    with_area(Area::end_reply);
}

#[cfg_attr(not(unix), expect(dead_code, reason = "only Unix has the shell tool"))]
pub(crate) fn add_output(lines: &str, context: &ToolContext) {
    if let Some(call) = context.call_id() {
        with_area(|area| area.add_output(call, context.depth(), lines));
    }
}

pub(super) fn end_output(call: &CallId) {
    with_area(|area| area.commands.remove(call));
}

/// While it lives, a question has the terminal.
pub(super) struct Pause(());

impl Pause {
    /// Waits while a line is being typed, since the rest of that line would answer the question.
    pub(super) async fn begin() -> Self {
        let is_typing = |area: &mut Area| {
            area.read_keys();
            !area.typed.draft.is_empty() && area.last_key.is_some_and(|time| time.elapsed() < TYPING_PAUSE)
        };
        while with_area(is_typing) == Some(true) {
            tokio::time::sleep(FRAME).await;
        }
        with_area(|area| {
            area.erase();
            area.keyboard = None;
        });
        Self(())
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        with_area(|area| area.keyboard = Keyboard::open().ok());
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_question_waits_only_for_a_line_that_is_being_typed() {
        let (just_now, long_ago) = (Instant::now() + Duration::from_secs(3_600), Instant::now() - TYPING_PAUSE);
        for (draft, last_key, waits) in [("oka", just_now, true), ("oka", long_ago, false), ("", just_now, false)] {
            let mut typing = Area::default();
            typing.typed.draft = draft.into();
            typing.last_key = Some(last_key);
            *area() = Some(typing);
            let pause = Pause::begin().now_or_never();
            assert_eq!(end().draft, draft);
            assert_eq!(pause.is_none(), waits, "{draft}");
        }
    }
}

//! Shows a run as it goes.

use art_agent::{RunEvent, ToolCallRecord};
use art_core::{
    CallId, Notice,
    journal::{ItemStatus, Plan, TodoItem},
};
use console::Style;

use super::{approval::is_asking, gist, live, note, output, print, styled, warn};

const WIDTH: usize = 100;

/// The answer on a terminal, token by token. It keeps other lines from starting in the middle of one of its own.
pub(crate) struct LiveText {
    is_on: bool,
    has_text: bool,
    is_mid_line: bool,
}

impl LiveText {
    pub(crate) fn new(is_on: bool) -> Self {
        Self { is_on, has_text: false, is_mid_line: false }
    }

    pub(crate) fn push(&mut self, text: &str) {
        if !self.is_on || text.is_empty() {
            return;
        }
        if live::add_to_reply(text) {
            self.has_text = true;
        } else if print(text).is_ok() {
            self.has_text = true;
            self.is_mid_line = !text.ends_with('\n');
        }
    }

    pub(crate) fn end_line(&mut self) {
        live::end_reply();
        if self.is_mid_line {
            self.push("\n");
        }
    }

    pub(crate) fn discard(&mut self) {
        self.end_line();
        if std::mem::take(&mut self.has_text) {
            note("(The reply above broke off and starts again.)");
        }
    }

    pub(crate) fn notice(&mut self, notice: &Notice) {
        self.end_line();
        warn(&notice.message);
    }
}

pub(crate) struct RunView {
    text: LiveText,
    announced: Vec<CallId>,
    items: Vec<TodoItem>,
    has_thought: bool,
    /// Events that came while a person was asked. Shown then, they would push the call off the screen.
    held_back: Vec<RunEvent>,
}

impl RunView {
    pub(crate) fn new(streams: bool) -> Self {
        Self {
            text: LiveText::new(streams),
            announced: Vec::new(),
            items: Vec::new(),
            has_thought: false,
            held_back: Vec::new(),
        }
    }

    /// Whether the last turn put text on the screen.
    pub(crate) fn has_shown_text(&self) -> bool {
        self.text.has_text
    }

    pub(crate) fn show(&mut self, event: RunEvent) {
        self.held_back.push(event);
        if !is_asking() {
            self.catch_up();
        }
    }

    pub(crate) fn catch_up(&mut self) {
        for event in std::mem::take(&mut self.held_back) {
            self.show_own(event);
        }
    }

    fn show_own(&mut self, event: RunEvent) {
        match event {
            RunEvent::TurnStarted => {
                self.text.has_text = false;
                self.has_thought = false;
            }
            RunEvent::Text(delta) => self.text.push(&delta),
            RunEvent::TextReset => self.text.discard(),
            RunEvent::TurnEnded => self.text.end_line(),
            RunEvent::Notice(notice) => self.text.notice(&notice),
            RunEvent::Thinking(_) if self.text.is_on && !self.text.has_text && !self.has_thought => {
                self.has_thought = true;
                note("thinking…");
            }
            RunEvent::Plan(plan) => self.show_plan(*plan),
            other => self.show_work(other, 0, ""),
        }
    }

    /// What is shown of any agent, `depth` levels below the top. A child's text is not the answer, so it is left out.
    fn show_work(&mut self, event: RunEvent, depth: usize, label: &str) {
        match event {
            RunEvent::ToolStarted(call) => {
                show_call(label, call.name(), call.arguments());
                self.announced.push(call.id().clone());
            }
            RunEvent::ToolFinished(record) => self.show_output(label, &record),
            RunEvent::HandedOff(agent) => styled(Style::new().magenta(), &format!("{label}⇒ handed off to {agent}")),
            RunEvent::Notice(notice) => warn(&format!("{}{}", label.trim_start(), notice.message)),
            RunEvent::Child(child) => {
                let name = child.agent.as_ref().unwrap_or(&child.step.name);
                let label = format!("{}[{name}] ", "  ".repeat(depth + 1));
                self.show_work(child.event, depth + 1, &label);
            }
            _ => {}
        }
    }

    fn show_output(&mut self, label: &str, record: &ToolCallRecord) {
        match self.announced.iter().position(|id| *id == record.id) {
            Some(index) => drop(self.announced.remove(index)),
            None => show_call(label, &record.tool_name, &record.arguments.to_string()),
        }
        let style = if record.output.is_success() { Style::new().dim() } else { Style::new().red() };
        live::end_output(&record.id);
        for row in output::excerpt(&record.output.render()) {
            styled(style.clone(), &format!("{label}  {row}"));
        }
        for attachment in &record.attachments {
            note(&format!("{label}  + {}", gist(attachment, WIDTH)));
        }
    }

    /// A new list is shown whole; after that, only the items that change.
    fn show_plan(&mut self, plan: Plan) {
        let is_new = !plan.items.iter().map(|item| &item.id).eq(self.items.iter().map(|item| &item.id));
        if is_new && !plan.items.is_empty() {
            styled(Style::new().bold(), &format!("Plan: {}", gist(&plan.title, WIDTH)));
        }
        for (index, item) in plan.items.iter().enumerate() {
            if is_new || self.items[index].status != item.status {
                let (mark, style) = match item.status {
                    ItemStatus::InProgress => ('>', Style::new().cyan()),
                    ItemStatus::Completed => ('x', Style::new().green()),
                    ItemStatus::Failed => ('!', Style::new().red()),
                    ItemStatus::Cancelled => ('-', Style::new().dim()),
                    ItemStatus::Waiting => ('?', Style::new().yellow()),
                    _ => (' ', Style::new()),
                };
                styled(style, &format!("[{mark}] {}. {}", item.id, gist(&item.description, WIDTH)));
            }
        }
        self.items = plan.items;
    }
}

fn show_call(label: &str, name: &str, arguments: &str) {
    styled(Style::new().cyan(), &format!("{label}→ {name} {}", gist(arguments, WIDTH)));
}

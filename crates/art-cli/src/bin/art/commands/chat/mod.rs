//! `art chat`

mod command;
mod setup;
mod thread;
mod turn;

use std::ops::ControlFlow;

use art_core::{ProviderConfig, Schema, ThreadId};

use self::{command::Command, setup::Setup};
use crate::{
    args::{Global, SessionArgs},
    exit::{Exit, Failure},
    family, input,
    interrupt::termination,
    session::Session,
    terminal::{self, Line, LineEditor, live::Typed},
};

struct Chat {
    setup: Setup,
    session: Session,
    /// As the person names it. After `/undo`, a fork stands for it.
    thread: ThreadId,
    schema: Option<Schema>,
    streams: bool,
    editor: LineEditor,
    typed: Typed,
}

pub(crate) async fn run(args: SessionArgs, global: &Global) -> Result<Exit, Failure> {
    if global.json {
        return Err(Failure::usage("a chat has no JSON form; use `art run --json --thread ID` for each turn"));
    }
    let editor = LineEditor { history: Some(global.load_config()?.home()?.join("chat-history")) };
    let schema = input::schema(args.generation.schema.as_deref())?;
    let thread = args.agent.thread.as_deref().map_or_else(ThreadId::generate, ThreadId::from);
    let (setup, session) = Setup::open(global, args).await?;
    let streams = terminal::streams(false) && schema.is_none() && !session.has_schema;
    let mut chat = Chat { setup, session, thread, schema, streams, editor, typed: Typed::default() };
    let outcome = chat.converse().await;
    chat.session.close().await;
    outcome
}

impl Chat {
    async fn converse(&mut self) -> Result<Exit, Failure> {
        self.introduce();
        terminal::note("/help lists the commands. Ctrl-C stops an answer; Ctrl-D ends the chat.");
        if terminal::can_ask() {
            self.recall().await?;
        }
        let mut exit = Exit::Success;
        while let Some(line) = self.next_line().await {
            match self.act_on(line).await {
                Ok(ControlFlow::Continue(Some(Exit::Suspended))) => return Ok(Exit::Suspended),
                Ok(ControlFlow::Continue(status)) => exit = status.unwrap_or(exit),
                Ok(ControlFlow::Break(())) => break,
                Err(failure) if terminal::can_ask() => exit = failure.report(false),
                Err(failure) => return Err(failure),
            }
        }
        // A person has seen each failure; a script needs the last turn's status.
        Ok(if terminal::can_ask() { Exit::Success } else { exit })
    }

    fn introduce(&self) {
        terminal::note(&format!("Thread {}, with {}.", self.thread, self.session.agent.model()));
    }

    async fn recall(&self) -> Result<(), Failure> {
        let threads = self.session.agent.threads();
        let current = self.current_thread().await?;
        if threads.journal().summary(&current).await?.is_none() {
            return Ok(());
        }
        thread::recall(threads, &self.thread).await?;
        for waiting in self.session.host.inbox(current).await? {
            terminal::note(&format!(
                "Not read yet, and kept for later: {}",
                terminal::gist(&waiting.message.text(), 200)
            ));
        }
        Ok(())
    }

    /// What was typed during the last run comes first.
    async fn next_line(&mut self) -> Option<String> {
        while !termination().is_cancelled() {
            if let Some(line) = self.typed.lines.pop_front() {
                terminal::show_question(&line);
                return Some(line);
            }
            match self.editor.read_with_draft("> ", std::mem::take(&mut self.typed.draft)).await {
                Line::Text(text) if !text.trim().is_empty() => return Some(text),
                Line::Closed => break,
                _ => {}
            }
        }
        None
    }

    /// Gives the status of the run that the line led to, if it led to one.
    async fn act_on(&mut self, line: String) -> Result<ControlFlow<(), Option<Exit>>, Failure> {
        let Some(command) = Command::parse(&line).transpose()? else {
            return self.answer(line).await.map(ControlFlow::Continue);
        };
        let threads = self.session.agent.threads();
        match command {
            Command::Exit => return Ok(ControlFlow::Break(())),
            Command::Compact => return self.compact().await.map(ControlFlow::Continue),
            Command::Help => terminal::inform(command::HELP),
            Command::Model(model) => self.choose_model(model).await?,
            Command::Undo => thread::undo(&self.session.host, &self.thread).await?,
            Command::Cost => terminal::inform(&thread::cost(threads, &self.thread).await?),
            Command::New => {
                self.thread = ThreadId::generate();
                self.introduce();
            }
        }
        Ok(ControlFlow::Continue(None))
    }

    async fn choose_model(&mut self, model: Option<ProviderConfig>) -> Result<(), Failure> {
        if let Some(model) = model {
            let session = self.setup.with_model(model).await?;
            std::mem::replace(&mut self.session, session).close().await;
        }
        terminal::inform(&format!("The model is {}.", self.session.agent.model()));
        Ok(())
    }

    /// Looked up for each turn, since another process may have taken one back.
    async fn current_thread(&self) -> Result<ThreadId, Failure> {
        Ok(family::current_version(self.session.agent.threads(), self.thread.as_str()).await?)
    }
}

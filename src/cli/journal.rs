//! Keeping what is logged during one piece of work, for a report or a summary.

use std::cell::RefCell;

use log::Level;

/// The warnings and the notes of some work, in order.
#[derive(Default)]
pub(super) struct Journal {
    subject: Option<String>,
    is_muted: bool,
    lines: Vec<(Level, String)>,
}

thread_local! {
    static OPEN: RefCell<Option<Journal>> = const { RefCell::new(None) };
}

impl Journal {
    pub(super) fn warnings(&self) -> Vec<String> {
        self.at(Level::Warn)
    }

    pub(super) fn notes(&self) -> Vec<String> {
        self.at(Level::Info)
    }

    fn at(&self, level: Level) -> Vec<String> {
        self.lines.iter().filter(|line| line.0 == level).map(|line| line.1.clone()).collect()
    }
}

/// Does `work`, and returns with its result what this thread logged meanwhile.
pub(super) fn kept<T>(work: impl FnOnce() -> T) -> (T, Journal) {
    within(Journal::default(), work)
}

/// Like [`kept`], for work among others: each line of the log starts with `subject`.
pub(super) fn about<T>(subject: &str, work: impl FnOnce() -> T) -> (T, Journal) {
    within(Journal { subject: Some(subject.to_owned()), ..Journal::default() }, work)
}

/// Does `work`, and neither shows nor keeps what it logs.
pub(super) fn muted<T>(work: impl FnOnce() -> T) -> T {
    within(Journal { is_muted: true, ..Journal::default() }, work).0
}

fn within<T>(journal: Journal, work: impl FnOnce() -> T) -> (T, Journal) {
    let outer = OPEN.replace(Some(journal));
    let result = work();
    (result, OPEN.replace(outer).unwrap_or_default())
}

/// Adds a line to this thread's journal, if one is open, and returns the line as it is to be shown.
pub(super) fn enter(level: Level, line: String) -> Option<String> {
    OPEN.with_borrow_mut(|journal| {
        let Some(journal) = journal else { return Some(line) };
        journal.lines.push((level, line.clone()));
        let line = journal.subject.iter().fold(line, |line, subject| format!("{subject}: {line}"));
        (!journal.is_muted).then_some(line)
    })
}

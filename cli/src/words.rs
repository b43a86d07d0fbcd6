//! Pieces of sentences, and of commands for the user to type.

pub(crate) use mliri_conformance::counted;

const SHOWN_CHARACTERS: usize = 200;

/// The start of a long text, with an ellipsis for the rest.
pub(crate) fn clipped(text: &str) -> String {
    match text.char_indices().nth(SHOWN_CHARACTERS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into(),
    }
}

/// The line that a POSIX shell reads as these words.
pub(crate) fn shell_line(words: impl IntoIterator<Item: AsRef<str>>) -> String {
    let words: Vec<String> = words
        .into_iter()
        .map(|word| quoted(word.as_ref()))
        .collect();
    words.join(" ")
}

fn quoted(word: &str) -> String {
    let is_plain = |next: char| next.is_ascii_alphanumeric() || "_-+=.,/:@".contains(next);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// What is wrong with a command line, in one line.
pub(crate) fn complaint(error: &clap::Error) -> String {
    let text = error.to_string();
    let first_paragraph = text.split("\n\n").next().unwrap_or_default();
    let complaint = first_paragraph.trim_start_matches("error: ");
    let words: Vec<&str> = complaint.split_whitespace().collect();
    words.join(" ")
}

//! Pieces of sentences, and of commands for the user to type.

const SHOWN_CHARACTERS: usize = 200;

/// `1 op`, `2 ops`.
pub(crate) fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count => format!(
            "{count} {noun}{}",
            if noun.ends_with(['s', 'h']) {
                "es"
            } else {
                "s"
            }
        ),
    }
}

pub(crate) fn clipped(text: &str) -> String {
    let ellipsis = if text.chars().nth(SHOWN_CHARACTERS).is_some() {
        "..."
    } else {
        ""
    };
    format!("{text:.SHOWN_CHARACTERS$}{ellipsis}")
}

/// The line that a POSIX shell reads as these words.
pub(crate) fn shell_line(words: impl IntoIterator<Item: AsRef<str>>) -> String {
    let is_plain = |next: char| next.is_ascii_alphanumeric() || "_-+=.,/:@".contains(next);
    let quoted = |word: &str| match !word.is_empty() && word.chars().all(is_plain) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    };
    words
        .into_iter()
        .map(|word| quoted(word.as_ref()))
        .collect::<Vec<String>>()
        .join(" ")
}

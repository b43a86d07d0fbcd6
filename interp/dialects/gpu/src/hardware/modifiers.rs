//! The dotted names of PTX instructions and NVVM intrinsics.

/// The parts of a name that are still to be understood. A name is known only if none is left.
pub(crate) struct Modifiers<'a>(pub Vec<&'a str>);

impl<'a> Modifiers<'a> {
    /// The first part that `read` accepts.
    pub fn take<T>(&mut self, read: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (position, value) = self
            .0
            .iter()
            .enumerate()
            .find_map(|(position, part)| Some((position, read(part)?)))?;
        self.0.remove(position);
        Some(value)
    }

    pub fn one_of(&mut self, words: &[&str]) -> Option<&'a str> {
        self.take(|part| words.contains(&part).then_some(part))
    }

    pub fn has(&mut self, word: &str) -> bool {
        self.one_of(&[word]).is_some()
    }

    pub fn ignore(&mut self, words: &[&str]) {
        self.0.retain(|part| !words.contains(part));
    }
}

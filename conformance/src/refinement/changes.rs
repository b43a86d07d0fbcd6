//! Which functions and globals a transformation has touched.

use mliri_ir::OpMatcher;

use super::symbols::{DefinitionIndex, Version};

/// Each list has an entry for each definition of the program before.
pub(crate) struct Changes {
    /// The definition is gone, or is no longer the same op.
    is_edited: Vec<bool>,
    /// The definition is edited, or so is something that a run of it depends on.
    is_affected: Vec<bool>,
}

impl Changes {
    pub fn between(before: Version<'_>, after: Version<'_>) -> Self {
        let depth = before
            .program
            .module()
            .depth()
            .max(after.program.module().depth());
        mliri_ir::with_stack_for(depth, || Self::find(before, after))
    }

    fn find(before: Version<'_>, after: Version<'_>) -> Self {
        let mut matcher = OpMatcher::default();
        let definitions = before.symbols.definitions.iter().enumerate();
        let is_edited: Vec<bool> = definitions
            .map(
                |(index, definition)| match after.symbols.at_path(&definition.path) {
                    Some(later) => !matcher.are_same(before.op(index), after.op(later)),
                    None => true,
                },
            )
            .collect();
        let mut is_affected = spread_to_users(before, &is_edited);
        let is_everything_affected = before.symbols.ambient.len() != after.symbols.ambient.len()
            || before
                .symbols
                .ambient
                .iter()
                .any(|&index| is_affected[index])
            || !modules_agree(before, after, &mut matcher);
        if is_everything_affected {
            is_affected.fill(true);
        }
        Self {
            is_edited,
            is_affected,
        }
    }

    pub fn is_edited(&self, definition: DefinitionIndex) -> bool {
        self.is_edited[definition]
    }

    pub fn is_affected(&self, definition: DefinitionIndex) -> bool {
        self.is_affected[definition]
    }
}

/// Marks each definition that is marked already, or that uses a marked one, however indirectly.
fn spread_to_users(version: Version<'_>, marks: &[bool]) -> Vec<bool> {
    let mut users = vec![Vec::new(); marks.len()];
    for (user, definition) in version.symbols.definitions.iter().enumerate() {
        for &used in &definition.uses {
            users[used].push(user);
        }
    }
    let mut marks = marks.to_vec();
    let mut pending: Vec<_> = (0..marks.len()).filter(|&index| marks[index]).collect();
    while let Some(used) = pending.pop() {
        for &user in &users[used] {
            if !marks[user] {
                marks[user] = true;
                pending.push(user);
            }
        }
    }
    marks
}

/// Whether each module that both versions have has kept its attributes.
fn modules_agree(before: Version<'_>, after: Version<'_>, matcher: &mut OpMatcher) -> bool {
    before.symbols.modules.iter().all(|(path, &earlier)| {
        after.symbols.modules.get(path).is_none_or(|&later| {
            let earlier = before.program.module().op(earlier);
            matcher.have_same_attributes(earlier, after.program.module().op(later))
        })
    })
}

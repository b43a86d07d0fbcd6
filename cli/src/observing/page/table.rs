//! A list in which the page finds things by their positions.

use std::collections::HashMap;

use serde_json::Value as Json;

/// Holds each distinct item once.
#[derive(Default)]
pub(super) struct Table {
    items: Vec<Json>,
    positions: HashMap<Json, usize>,
}

impl Table {
    /// Gives the item's position.
    pub fn add(&mut self, item: impl Into<Json>) -> usize {
        *self
            .positions
            .entry(item.into())
            .or_insert_with_key(|item| {
                self.items.push(item.clone());
                self.items.len() - 1
            })
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }
}

impl From<Table> for Json {
    fn from(table: Table) -> Self {
        table.items.into()
    }
}

//! The values that a page shows.

use std::collections::BTreeMap;

use mliri_interp::{Machine, Value};
use serde_json::{Value as Json, json};

use super::table::Table;
use crate::spelling::{LISTED_ELEMENTS, brief, holder_of, name_of};
use crate::words::clipped;

#[derive(Default)]
pub(super) struct Values {
    /// What the file says of each, by its index in the module.
    names: BTreeMap<usize, Json>,
    contents: Table,
}

impl Values {
    /// Gives the position of what `named` holds.
    pub fn add(
        &mut self,
        named: mliri_ir::Value<'_>,
        content: &Value,
        grid: Json,
        machine: &mut Machine<'_>,
    ) -> usize {
        let id = named.id().index();
        self.names.entry(id).or_insert_with(|| {
            json!({
                "name": clipped(&name_of(named)),
                "line": line_of_name(named),
                "type": clipped(&named.ty().to_string()),
            })
        });
        let text = clipped(&brief(content, named.ty(), machine, LISTED_ELEMENTS));
        self.contents
            .add(json!({ "id": id, "text": text, "grid": grid }))
    }

    /// The names, and the contents.
    pub fn into_json(self) -> (Json, Json) {
        (json!(self.names), self.contents.into())
    }
}

/// The line on which a value gets its name, if the file gives it one.
fn line_of_name(named: mliri_ir::Value<'_>) -> Option<u32> {
    let module = named.module();
    let name = Some(named.name()).filter(|name| !name.is_empty())?;
    // A name is a slice of the source, unless a reader has made it up.
    let offset = name
        .as_ptr()
        .addr()
        .wrapping_sub(module.source().as_ptr().addr());
    Some(match offset < module.source().len() {
        true => module.position(offset).line,
        false => holder_of(named).position().line,
    })
}

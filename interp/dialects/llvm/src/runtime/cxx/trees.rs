//! What `std::map` and `std::set` leave to the library: a red-black tree, as in chapter 13 of
//! Cormen et al.
//!
//! The header is a red node whose parent is the root, and whose children are the least and the
//! greatest node.

use mliri_machine::OpContext;
use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Pointer;

use crate::runtime::c::{load_integer, store_integer};
use crate::runtime::native::Define;

/// The offsets of a node's links, after its colour.
const PARENT: i64 = 8;
const LEFT: i64 = 16;
const RIGHT: i64 = 24;
/// No operation on a valid tree follows as many links, so one that does has met a cycle.
const MAX_LINKS: u32 = 1 << 14;

fn opposite(side: i64) -> i64 {
    LEFT + RIGHT - side
}

fn same(a: Pointer, b: Pointer) -> bool {
    a.address() == b.address()
}

pub(super) fn register(library: &mut Library) {
    for (name, side) in [("increment", RIGHT), ("decrement", LEFT)] {
        for qualifier in ["", "K"] {
            library.define(
                &format!("_ZSt18_Rb_tree_{name}P{qualifier}St18_Rb_tree_node_base"),
                move |cx, node| Tree { cx, links: 0 }.neighbour(node, side),
            );
        }
    }
    library.define(
        "_ZSt29_Rb_tree_insert_and_rebalancebPSt18_Rb_tree_node_baseS0_RS_",
        |cx, (is_left, node, parent, header): (u8, Pointer, Pointer, Pointer)| {
            Tree { cx, links: 0 }.insert(
                header,
                node,
                parent,
                if is_left & 1 != 0 { LEFT } else { RIGHT },
            )
        },
    );
    library.define(
        "_ZSt28_Rb_tree_rebalance_for_erasePSt18_Rb_tree_node_baseRS_",
        |cx, (node, header): (Pointer, _)| Tree { cx, links: 0 }.erase(header, node).map(|()| node),
    );
}

struct Tree<'m, 'p> {
    cx: &'m mut OpContext<'p>,
    /// How many have been followed.
    links: u32,
}

impl Tree<'_, '_> {
    fn get(&mut self, node: Pointer, link: i64) -> Result<Pointer> {
        self.links += 1;
        if self.links > MAX_LINKS {
            return Err(Stop::ub(
                Ub::Precondition,
                "the links of the tree form a cycle",
            ));
        }
        self.cx
            .memory
            .load_pointer(node.offset(link), 8)?
            .defined("a link of the tree")
    }

    fn set(&mut self, node: Pointer, link: i64, target: Pointer) -> Result<()> {
        self.cx.memory.store_pointer(node.offset(link), 8, target)
    }

    fn is_red(&mut self, node: Pointer) -> Result<bool> {
        Ok(!node.is_null() && load_integer(self.cx, node, 32, "the colour of a node")? == 0)
    }

    fn paint(&mut self, node: Pointer, is_red: bool) -> Result<()> {
        store_integer(self.cx, node, 32, u64::from(!is_red))
    }

    fn adopt(&mut self, parent: Pointer, link: i64, child: Pointer) -> Result<()> {
        self.set(parent, link, child)?;
        if child.is_null() {
            Ok(())
        } else {
            self.set(child, PARENT, parent)
        }
    }

    /// A node's parent, and the link by which that holds it.
    fn place(&mut self, header: Pointer, node: Pointer) -> Result<(Pointer, i64)> {
        let parent = self.get(node, PARENT)?;
        let side = if same(self.get(parent, LEFT)?, node) {
            LEFT
        } else {
            RIGHT
        };
        Ok((parent, if same(parent, header) { PARENT } else { side }))
    }

    fn replace(&mut self, header: Pointer, old: Pointer, new: Pointer) -> Result<()> {
        let (parent, link) = self.place(header, old)?;
        self.adopt(parent, link, new)
    }

    /// Moves the node down to one side.
    fn rotate(&mut self, header: Pointer, node: Pointer, side: i64) -> Result<()> {
        let risen = self.get(node, opposite(side))?;
        let inner = self.get(risen, side)?;
        self.adopt(node, opposite(side), inner)?;
        self.replace(header, node, risen)?;
        self.adopt(risen, side, node)
    }

    fn outermost(&mut self, mut node: Pointer, side: i64) -> Result<Pointer> {
        while let Some(child) = Some(self.get(node, side)?).filter(|child| !child.is_null()) {
            node = child;
        }
        Ok(node)
    }

    fn is_header(&mut self, node: Pointer) -> Result<bool> {
        let parent = self.get(node, PARENT)?;
        Ok(self.is_red(node)? && same(self.get(parent, PARENT)?, node))
    }

    /// The next node toward one side, or the header.
    fn neighbour(&mut self, mut node: Pointer, side: i64) -> Result<Pointer> {
        if self.is_header(node)? {
            return self.get(node, opposite(side));
        }
        let child = self.get(node, side)?;
        if !child.is_null() {
            return self.outermost(child, opposite(side));
        }
        loop {
            let parent = self.get(node, PARENT)?;
            if self.is_header(parent)? || !same(self.get(parent, side)?, node) {
                return Ok(parent);
            }
            node = parent;
        }
    }

    fn insert(
        &mut self,
        header: Pointer,
        mut node: Pointer,
        parent: Pointer,
        side: i64,
    ) -> Result<()> {
        for end in [LEFT, RIGHT] {
            self.set(node, end, Pointer::NULL)?;
            if same(parent, header) || (end == side && same(self.get(header, end)?, parent)) {
                self.set(header, end, node)?;
            }
        }
        self.adopt(
            parent,
            if same(parent, header) { PARENT } else { side },
            node,
        )?;
        loop {
            let (mut parent, own_side) = self.place(header, node)?;
            self.paint(node, own_side != PARENT)?;
            if own_side == PARENT || !self.is_red(parent)? {
                return Ok(());
            }
            let (grandparent, side) = self.place(header, parent)?;
            let uncle = self.get(grandparent, opposite(side))?;
            if !self.is_red(uncle)? {
                if own_side != side {
                    self.rotate(header, parent, side)?;
                    parent = node;
                }
                self.paint(parent, false)?;
                self.paint(grandparent, true)?;
                return self.rotate(header, grandparent, opposite(side));
            }
            self.paint(parent, false)?;
            self.paint(uncle, false)?;
            node = grandparent;
        }
    }

    fn erase(&mut self, header: Pointer, node: Pointer) -> Result<()> {
        for end in [LEFT, RIGHT] {
            if same(self.get(header, end)?, node) {
                let next = self.neighbour(node, opposite(end))?;
                self.set(header, end, next)?;
            }
        }
        // A node with two children gives its place and colour to its successor, which leaves its
        // own.
        let has_both = !self.get(node, LEFT)?.is_null() && !self.get(node, RIGHT)?.is_null();
        let leaving = if has_both {
            self.neighbour(node, RIGHT)?
        } else {
            node
        };
        let (mut parent, side) = self.place(header, leaving)?;
        let was_red = self.is_red(leaving)?;
        let child_side = if self.get(leaving, LEFT)?.is_null() {
            RIGHT
        } else {
            LEFT
        };
        let child = self.get(leaving, child_side)?;
        self.adopt(parent, side, child)?;
        if has_both {
            for link in [LEFT, RIGHT] {
                let child = self.get(node, link)?;
                self.adopt(leaving, link, child)?;
            }
            let is_red = self.is_red(node)?;
            self.paint(leaving, is_red)?;
            self.replace(header, node, leaving)?;
            parent = if same(parent, node) { leaving } else { parent };
        }
        if was_red {
            Ok(())
        } else {
            self.add_black(header, parent, side)
        }
    }

    /// Mends the tree where the paths through one link have a black node too few.
    fn add_black(&mut self, header: Pointer, mut parent: Pointer, mut side: i64) -> Result<()> {
        loop {
            let node = self.get(parent, side)?;
            if self.is_red(node)? {
                return self.paint(node, false);
            }
            if side == PARENT {
                return Ok(());
            }
            let sibling = self.get(parent, opposite(side))?;
            let near = self.get(sibling, side)?;
            let far = self.get(sibling, opposite(side))?;
            if self.is_red(sibling)? {
                self.paint(sibling, false)?;
                self.paint(parent, true)?;
                self.rotate(header, parent, side)?;
            } else if self.is_red(far)? {
                let is_red = self.is_red(parent)?;
                self.paint(sibling, is_red)?;
                self.paint(parent, false)?;
                self.paint(far, false)?;
                return self.rotate(header, parent, side);
            } else if self.is_red(near)? {
                self.paint(near, false)?;
                self.paint(sibling, true)?;
                self.rotate(header, sibling, opposite(side))?;
            } else {
                self.paint(sibling, true)?;
                (parent, side) = self.place(header, parent)?;
            }
        }
    }
}

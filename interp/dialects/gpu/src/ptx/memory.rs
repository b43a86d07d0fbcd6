//! Loads, stores, atomic updates and fences.

use mliri_ir::Type;
use mliri_machine::OpContext;
use mliri_machine::memory::Action::{self as Access, Read, Write};
use mliri_machine::stop::{Result, Stop, require};
use mliri_machine::threads::{Atomic, Exchange, Only, Ordering, Scope};
use mliri_machine::value::{Pointer, Value, Values};
use mliri_semantics::{Env, Number};

use super::instruction::{Action, Scalar, computing, doing, giving, nothing};
use super::operands::{Operands, as_pointer};
use crate::hardware::copies::Delivery;
use crate::hardware::modifiers::Modifiers;
use crate::hardware::reduction::{Reduction, Rule};
use crate::hardware::spaces::{Space, clear_shared, without_coherence};
use crate::hardware::{broken, mbarrier, proxy};

pub(super) fn action(name: &str, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    let space = modifiers.take(Space::from_name).unwrap_or(Space::Generic);
    let is_coherent = name != "ldu" && !modifiers.has("nc");
    modifiers.ignore_spaces();
    match name {
        "ld" | "ldu" => load(space, is_coherent, modifiers),
        "st" if modifiers.has("async") => store_remotely(modifiers),
        "st" if modifiers.has("bulk") => clear(),
        "st" => store(space, modifiers),
        "atom" | "red" => update(name == "atom", space, modifiers),
        "fence" | "membar" => fence(name, space, modifiers),
        "mapa" => map_shared(modifiers.scalar()?),
        "getctarank" => rank_of_block(modifiers.scalar()?),
        // A policy is opaque, and only ever a hint.
        "createpolicy" => {
            modifiers.ignore(&["fractional", "range", "cvt", "L2", "b64"]);
            computing(|_, _| Ok(Number::zero(64)))
        }
        _ => {
            modifiers.ignore(&["L1", "L2", "tensormap"]);
            nothing()
        }
    }
}

/// `mapa d, address, rank`: the same place in the shared memory of another block.
fn map_shared(ty: Scalar) -> Option<Action> {
    computing(move |cx, operands| {
        let address = operands.value(cx, 1, ty.width())?;
        let rank = operands.control(cx, 2, 32)?;
        let pointer = as_pointer(cx, &address)?;
        cx.map_shared(pointer, rank as u32)
    })
}

/// `getctarank d, address`: the block in whose shared memory the address lies.
fn rank_of_block(ty: Scalar) -> Option<Action> {
    computing(move |cx, operands| {
        let address = operands.value(cx, 1, ty.width())?;
        let pointer = as_pointer(cx, &address)?;
        match cx.shared_rank(pointer) {
            Some(rank) => Ok(Value::int(32, rank.into())),
            None => Err(broken("the address is not in shared memory")),
        }
    })
}

/// The numbers that one instruction moves.
#[derive(Clone)]
struct Cells {
    scalar: Scalar,
    count: usize,
    space: Space,
    /// Atomic accesses are all made as integers, so that they agree on their type.
    ty: Type,
}

impl Cells {
    fn of(space: Space, modifiers: &mut Modifiers<'_>) -> Option<Self> {
        let scalar = modifiers.scalar().filter(|scalar| scalar.width() >= 8)?;
        Some(Self {
            scalar,
            count: modifiers.vector(),
            space,
            ty: Type::integer(scalar.width()),
        })
    }

    fn size(&self) -> u64 {
        u64::from(self.scalar.width() / 8) * self.count as u64
    }

    /// The address of each number. The whole vector must be aligned to its size.
    fn places(
        &self,
        cx: &mut OpContext<'_>,
        start: Pointer,
        access: Access,
    ) -> Result<impl Iterator<Item = Pointer> + use<>> {
        self.space.require(cx, start)?;
        cx.memory.probe(start, self.size(), self.size(), access)?;
        let step = i64::from(self.scalar.width() / 8);
        Ok((0..self.count as i64).map(move |index| start.offset(index * step)))
    }

    fn values(
        &self,
        cx: &mut OpContext<'_>,
        operands: Operands<'_>,
        index: usize,
    ) -> Result<Vec<Number>> {
        let values = operands.numbers(cx, index, self.scalar.width())?;
        if values.len() != self.count {
            return Err(Stop::invalid(format!(
                "the PTX instruction needs a vector of {}",
                self.count
            )));
        }
        Ok(values)
    }

    fn load(
        &self,
        cx: &mut OpContext<'_>,
        start: Pointer,
        atomic: Option<Atomic>,
    ) -> Result<Values> {
        let places = self.places(cx, start, Read)?;
        let load = |place| {
            let value = match atomic {
                Some(atomic) => cx.atomic_load(place, &self.ty, atomic)?,
                None => cx.load(place, &self.ty, Some(1))?,
            };
            Ok(self.scalar.extended(value.number()?.clone()).into())
        };
        places.map(load).collect()
    }

    fn store(
        &self,
        cx: &mut OpContext<'_>,
        operands: Operands<'_>,
        atomic: Option<Atomic>,
    ) -> Result<()> {
        let start = operands.address(cx, 0)?;
        let values = self.values(cx, operands, 1)?;
        for (place, value) in self.places(cx, start, Write)?.zip(values) {
            match atomic {
                Some(atomic) => cx.atomic_store(place, &value.into(), &self.ty, atomic)?,
                None => cx.store(place, &value.into(), &self.ty, Some(1))?,
            }
        }
        Ok(())
    }
}

/// PTX ISA, "Memory Consistency Model": `volatile` is relaxed, at the scope of the system.
fn strength(modifiers: &mut Modifiers<'_>) -> Option<Atomic> {
    modifiers.ignore(&["mmio"]);
    let ordering = match modifiers.ordering() {
        Some(ordering) => ordering,
        None if modifiers.has("volatile") => Ordering::Relaxed,
        None => return None,
    };
    let scope = modifiers.scope().unwrap_or(Scope::System);
    Some(Atomic::new(ordering, scope))
}

/// `ld d, [address]`.
fn load(space: Space, is_coherent: bool, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    let cells = Cells::of(space, modifiers)?;
    let atomic = strength(modifiers);
    giving(move |cx, operands| {
        let start = operands.address(cx, 1)?;
        if is_coherent {
            cells.load(cx, start, atomic)
        } else {
            without_coherence(cx, |cx| cells.load(cx, start, atomic))
        }
    })
}

/// `st [address], a`.
fn store(space: Space, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    let cells = Cells::of(space, modifiers)?;
    let atomic = strength(modifiers);
    doing(move |cx, operands| cells.store(cx, operands, atomic))
}

/// `st.bulk [address], size, 0`.
fn clear() -> Option<Action> {
    doing(|cx, operands| {
        let start = operands.address(cx, 0)?;
        let size = operands.control(cx, 1, 64)?;
        clear_shared(cx, start, size)
    })
}

/// `st.async`, which counts its bytes on an mbarrier.
fn store_remotely(modifiers: &mut Modifiers<'_>) -> Option<Action> {
    modifiers.ignore(&["cluster"]);
    require(modifiers.has("mbarrier::complete_tx::bytes"))?;
    let cells = Cells::of(Space::Cluster, modifiers)?;
    doing(move |cx, operands| {
        let delivery = Delivery::new(operands.address(cx, 0)?, operands.address(cx, 2)?);
        delivery.complete(cx, cells.size(), |cx, _| cells.store(cx, operands, None))
    })
}

/// A register may hold a pair of floats.
fn combine(rule: Rule, old: &Number, new: &Number, env: &mut Env) -> Result<Number> {
    let mut combined = Number::zero(0);
    for offset in (0..new.width()).step_by(rule.width as usize) {
        let [old, new] = [old, new].map(|whole| whole.extract(offset, rule.width));
        combined = combined.concat(&rule.combine(&old, &new, env)?);
    }
    Ok(combined)
}

/// `atom.cas d, [address], expected, desired`, which gives the old value.
fn compare_exchange(cells: Cells, atomic: Atomic) -> Option<Action> {
    let failure = if atomic.ordering.acquires() {
        Ordering::Acquire
    } else {
        Ordering::Relaxed
    };
    let exchange = Exchange {
        failure,
        is_weak: false,
    };
    computing(move |cx, operands| {
        let address = operands.address(cx, 1)?;
        cells.space.require(cx, address)?;
        let expected = operands.number(cx, 2, cells.scalar.width())?.into();
        let desired = operands.number(cx, 3, cells.scalar.width())?.into();
        let (old, _) =
            cx.compare_exchange(address, &cells.ty, [&expected, &desired], atomic, exchange)?;
        Ok(old)
    })
}

/// `atom`, which gives the old values, or `red`.
fn update(has_result: bool, space: Space, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    modifiers.ignore(&["noftz"]);
    let cells = Cells::of(space, modifiers)?;
    // The address follows the destination, if there is one, and the values follow the address.
    let first = usize::from(has_result);
    let atomic = Atomic::new(
        modifiers.ordering().unwrap_or(Ordering::Relaxed),
        modifiers.scope().unwrap_or(Scope::Device),
    );
    if has_result && modifiers.has("cas") {
        return compare_exchange(cells, atomic);
    }
    let reduction = if modifiers.has("exch") {
        None
    } else {
        Some(modifiers.take(Reduction::from_name)?)
    };
    let rule = reduction.map(|reduction| match cells.scalar {
        Scalar::Float(format, _) => reduction.rule(format.width(), Some(format), false),
        integer => reduction.rule(integer.width(), None, integer.is_signed()),
    });
    giving(move |cx, operands| {
        let start = operands.address(cx, first)?;
        let values = cells.values(cx, operands, first + 1)?;
        let rule = if cx.shared_rank(start).is_none() {
            rule.map(Rule::in_global_memory)
        } else {
            rule
        };
        let places = cells.places(cx, start, Write)?;
        let update = |(place, new): (Pointer, &Number)| {
            cx.atomic_update(place, &cells.ty, atomic, |old, env| match rule {
                Some(rule) => combine(rule, old.number()?, new, env).map(Value::from),
                None => Ok(new.clone().into()),
            })
        };
        let old = places
            .zip(&values)
            .map(update)
            .collect::<Result<Values>>()?;
        Ok(if has_result { old } else { Values::new() })
    })
}

fn fence(name: &str, space: Space, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    let ordering = modifiers.ordering();
    let scope = modifiers.scope();
    let restriction = modifiers.take(|part| part.strip_prefix("sync_restrict::"));
    // All proxies see one memory here, so the fence matters only to the race detector.
    if modifiers.has("proxy") {
        let is_async = modifiers.one_of(&["async", "async::generic"]).is_some();
        modifiers.ignore(&["alias", "tensormap::generic"]);
        if !is_async {
            return nothing();
        }
        let space = restriction.map_or(space, |_| Space::Cluster);
        return doing(move |cx, _| proxy::fence(cx, space));
    }
    if modifiers.has("mbarrier_init") {
        return doing(|cx, _| mbarrier::fence_initialisations(cx));
    }
    let ordering = match ordering {
        Some(ordering) => ordering,
        None if name == "membar" => Ordering::SeqCst,
        None => Ordering::AcqRel,
    };
    let scope = scope?;
    if restriction.is_some() {
        return doing(move |cx, _| cx.restricted_fence(ordering, scope, Only::SharedMemory));
    }
    doing(move |cx, _| {
        cx.fence(ordering, scope);
        Ok(())
    })
}

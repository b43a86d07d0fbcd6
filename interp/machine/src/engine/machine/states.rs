//! State that a dialect or the runtime library keeps, by its type.

use std::any::Any;

use crate::value::Survey;

trait State: Any + Send + Sync + dyn_clone::DynClone {}

impl<T: Any + Send + Sync + Clone> State for T {}

dyn_clone::clone_trait_object!(State);

/// State that holds values of the program.
pub trait HoldsValues: Any + Send + Sync {
    fn survey(&self, survey: &mut Survey);
}

#[derive(Clone)]
struct Entry {
    state: Box<dyn State>,
    survey: fn(&dyn Any, &mut Survey),
}

impl Entry {
    #[inline]
    fn state(&self) -> &dyn Any {
        &*self.state
    }
}

#[derive(Clone, Default)]
pub struct States(Vec<Entry>);

impl States {
    pub fn get<T: Any + Send + Sync + Clone + Default>(&mut self) -> &mut T {
        self.get_or_add(|_, _| {})
    }

    pub fn get_surveyed<T: HoldsValues + Clone + Default>(&mut self) -> &mut T {
        self.get_or_add(|state, survey| {
            if let Some(state) = state.downcast_ref::<T>() {
                state.survey(survey);
            }
        })
    }

    fn get_or_add<T: Any + Send + Sync + Clone + Default>(
        &mut self,
        survey: fn(&dyn Any, &mut Survey),
    ) -> &mut T {
        let known = self.0.iter().position(|entry| entry.state().is::<T>());
        let position = known.unwrap_or_else(|| {
            let state = Box::new(T::default());
            self.0.push(Entry { state, survey });
            self.0.len() - 1
        });
        (&mut *self.0[position].state as &mut dyn Any)
            .downcast_mut()
            .expect("the state was found by its type")
    }

    #[inline]
    pub fn find<T: Any>(&self) -> Option<&T> {
        self.0.iter().find_map(|entry| entry.state().downcast_ref())
    }

    pub fn survey(&self, survey: &mut Survey) {
        for entry in &self.0 {
            (entry.survey)(entry.state(), survey);
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        if !self.0.is_empty() {
            self.0.clear();
        }
    }
}

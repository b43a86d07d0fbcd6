//! State that a dialect or the runtime library keeps, by its type.

use std::any::Any;

trait State: Any + Send + Sync + dyn_clone::DynClone {}

impl<T: Any + Send + Sync + Clone> State for T {}

dyn_clone::clone_trait_object!(State);

#[derive(Clone, Default)]
pub(crate) struct States(Vec<Box<dyn State>>);

impl States {
    pub fn get<T: Any + Send + Sync + Clone + Default>(&mut self) -> &mut T {
        let position = self
            .0
            .iter()
            .position(|state| (&**state as &dyn Any).is::<T>())
            .unwrap_or_else(|| {
                self.0.push(Box::new(T::default()));
                self.0.len() - 1
            });
        (&mut *self.0[position] as &mut dyn Any)
            .downcast_mut()
            .expect("the state was found by its type")
    }

    #[inline]
    pub fn find<T: Any>(&self) -> Option<&T> {
        self.0
            .iter()
            .find_map(|state| (&**state as &dyn Any).downcast_ref())
    }

    #[inline]
    pub fn clear(&mut self) {
        if !self.0.is_empty() {
            self.0.clear();
        }
    }
}

//! A scan with several orientations or slabs gives an image of each.

use std::path::{Path, PathBuf};

use clarmor::io::SaveOptions;
use clarmor::prelude::*;
use clarmor::{Stack, io};

use super::ReconOptions;
use crate::processes::mri::OpenScan;

/// With one of these the scan is taken as it is given, since the files go with all its slices.
const OF_ALL_SLICES: [&str; 4] = ["stack", "maps", "traj", "weights"];

impl ReconOptions {
    /// The options for the stack with this `number`, counted from 1, where each is taken in turn. If the scan has
    /// several, [`save`](Self::save) puts the number in the [names](io::name_of_stack) of the outputs.
    ///
    /// ```no_run
    /// use clarmor::prelude::*;
    /// use clarmor::processes::mri::ReconOptions;
    ///
    /// let (options, mut app) = (ReconOptions::new().of_stack(1), ClApp::builder().build()?);
    /// let first = options.open("localiser.dat")?;
    /// for image in options.reconstruct_stacks(&mut app, "localiser.dat", first)? {
    ///     options.save(image, &["localiser.nii.gz"])?;
    /// }
    /// # Ok::<(), Error>(())
    /// ```
    #[must_use]
    pub fn of_stack(&self, number: usize) -> Self {
        let mut options = self.clone();
        options.turn = Some(number).filter(|_| !OF_ALL_SLICES.iter().any(|name| self.is_set(name)));
        options
    }

    /// How many stacks are to be taken in turn, of a scan from which this `stack` came.
    pub fn turns(&self, stack: Option<Stack>) -> usize {
        self.turn.and(stack).map_or(1, |stack| stack.count)
    }

    /// What the output `name` is called for this `stack`.
    pub fn name_for(&self, name: &Path, stack: Option<Stack>) -> PathBuf {
        match self.turn.and(stack) {
            Some(stack) => io::name_of_stack(name, stack.number),
            None => name.to_owned(),
        }
    }

    /// The same for several names.
    pub(crate) fn names_for(
        &self,
        names: impl IntoIterator<Item = impl AsRef<Path>>,
        stack: Option<Stack>,
    ) -> Vec<PathBuf> {
        names
            .into_iter()
            .map(|name| self.name_for(name.as_ref(), stack))
            .collect()
    }

    /// Has `writing` [check](SaveOptions::check) the `outputs` and the saved parts, as they are called for each stack of a scan.
    pub(crate) fn check_names(
        &self,
        writing: &SaveOptions,
        stack: Option<Stack>,
        outputs: &[PathBuf],
        inputs: &[&Path],
    ) -> Result<()> {
        for number in 1..=self.turns(stack) {
            let stack = stack.map(|stack| Stack { number, ..stack });
            let names = outputs
                .iter()
                .map(PathBuf::as_path)
                .chain(self.part_paths());
            writing.check(&self.names_for(names, stack), inputs)?;
        }
        Ok(())
    }

    /// The image of each stack of `input`, of which these options have opened the `first`.
    pub fn reconstruct_stacks(
        &self,
        cx: &mut Context,
        input: impl AsRef<Path>,
        first: OpenScan,
    ) -> Result<Vec<Data>> {
        let open = |options: &Self| options.open(input.as_ref());
        self.each_stack(first.stack(), first, open, |scan| {
            self.reconstruct(cx, scan)
        })
    }

    /// The `image_of` the `first` scan, which is this `stack`, and of each further one that there is to `open`.
    pub(crate) fn each_stack<S>(
        &self,
        stack: Option<Stack>,
        first: S,
        open: impl Fn(&Self) -> Result<S>,
        mut image_of: impl FnMut(S) -> Result<Data>,
    ) -> Result<Vec<Data>> {
        let count = self.turns(stack);
        if count > 1 {
            log::info!(
                "the scan has {count} orientations or slabs, and each gives an image of its own"
            );
        }
        let mut images = vec![image_of(first)?];
        for number in 2..=count {
            images.push(image_of(open(&self.of_stack(number))?)?);
        }
        Ok(images)
    }
}

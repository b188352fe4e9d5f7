//! Which bytes have been written, at one line.

use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;

use super::pointers::{Pointer, Region, Root};
use crate::budget::Budget;
use crate::contract::linear::Linear;
use crate::finding::Checked;

/// States share their pages until they differ, so that a branch or a join costs little.
const PAGE: usize = 16;
/// The steps that keeping a run costs.
const RUN_COST: usize = 4;

/// The addresses from `start` up to `end`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    pub start: Linear,
    pub end: Linear,
}

impl Run {
    /// These three see only what is plain from the constants.
    pub(super) fn contains(&self, other: &Self) -> bool {
        other.start.is_at_least(&self.start) && self.end.is_at_least(&other.end)
    }

    fn intersection(&self, other: &Self) -> Option<Self> {
        let start = if self.start.above(&other.start)? > 0 { &self.start } else { &other.start };
        let end = if self.end.above(&other.end)? < 0 { &self.end } else { &other.end };
        (!start.is_at_least(end)).then(|| Self { start: start.clone(), end: end.clone() })
    }

    fn union(&self, other: &Self) -> Option<Self> {
        let start = if self.start.above(&other.start)? < 0 { &self.start } else { &other.start };
        let end = if self.end.above(&other.end)? > 0 { &self.end } else { &other.end };
        let touch = self.end.is_at_least(&other.start) && other.end.is_at_least(&self.start);
        touch.then(|| Self { start: start.clone(), end: end.clone() })
    }
}

#[derive(Clone)]
struct Entry {
    /// Of the roots that share a place, the one that was written last.
    owner: Root,
    runs: Vec<Run>,
}

type Page = [Option<Rc<Entry>>; PAGE];

/// An entry for each place of the [`Layout`].
#[derive(Clone, Default)]
pub struct Memory {
    pages: Vec<Rc<Page>>,
}

impl Memory {
    pub fn cost(&self) -> usize {
        1 + self.pages.len()
    }

    fn get(&self, place: usize) -> Option<&Rc<Entry>> {
        self.pages.get(place / PAGE)?[place % PAGE].as_ref()
    }

    fn entry(&mut self, place: usize) -> &mut Option<Rc<Entry>> {
        if self.pages.len() <= place / PAGE {
            self.pages.resize(place / PAGE + 1, Rc::default());
        }
        &mut Rc::make_mut(&mut self.pages[place / PAGE])[place % PAGE]
    }

    pub fn forget(&mut self, place: usize) {
        if self.get(place).is_some() {
            *self.entry(place) = None;
        }
    }

    /// Each place where `other` may lack something, with its runs here and there.
    fn differences<'m>(
        &'m self,
        other: &'m Self,
        budget: &Budget,
    ) -> Checked<Vec<(usize, &'m Entry, &'m [Run])>> {
        let mut found = Vec::new();
        budget.spend(self.cost())?;
        for (number, page) in self.pages.iter().enumerate() {
            if other.pages.get(number).is_some_and(|same| Rc::ptr_eq(page, same)) {
                continue;
            }
            budget.spend(PAGE / 2)?;
            for (place, own) in (number * PAGE..).zip(page.iter()) {
                let (Some(own), theirs) = (own, other.get(place)) else { continue };
                if theirs.is_none_or(|theirs| !Rc::ptr_eq(own, theirs)) {
                    let runs =
                        theirs.filter(|theirs| theirs.owner == own.owner).map_or(&[][..], |it| &it.runs);
                    budget.spend(RUN_COST * own.runs.len() * runs.len())?;
                    found.push((place, &**own, runs));
                }
            }
        }
        Ok(found)
    }

    /// What both have.
    pub fn meet(&self, other: &Self, budget: &Budget) -> Checked<Self> {
        let mut common = self.clone();
        for (place, own, theirs) in self.differences(other, budget)? {
            let pairs =
                own.runs.iter().flat_map(|run| theirs.iter().filter_map(|other| run.intersection(other)));
            let runs: Vec<_> = pairs.collect();
            *common.entry(place) = (!runs.is_empty()).then(|| Rc::new(Entry { owner: own.owner, runs }));
        }
        Ok(common)
    }

    /// The places where `later` lacks something.
    pub fn lost_in(&self, later: &Self, budget: &Budget) -> Checked<Vec<usize>> {
        let lacks =
            |own: &Entry, runs: &[Run]| own.runs.iter().any(|run| !runs.iter().any(|it| it.contains(run)));
        let lost = self.differences(later, budget)?.into_iter().filter(|(_, own, runs)| lacks(own, runs));
        Ok(lost.map(|(place, ..)| place).collect())
    }
}

/// Gives each root a place in a [`Memory`]. Objects that overlap, even through others, have one place.
pub struct Layout {
    objects: Vec<usize>,
    others: HashMap<Root, usize>,
    /// For each place of objects: the places of merged pointers that may point there, and at which object.
    borrowers: Vec<Vec<(usize, usize)>>,
}

impl Layout {
    pub fn new(objects: &[Range<i64>]) -> Self {
        let mut order: Vec<_> = (0..objects.len()).collect();
        order.sort_by_key(|&object| (objects[object].is_empty(), objects[object].start));
        let (mut places, mut count, mut end) = (vec![0; objects.len()], 0, i64::MIN);
        for object in order {
            let bytes = &objects[object];
            count += usize::from(bytes.start >= end || bytes.is_empty());
            (places[object], end) = (count - 1, end.max(bytes.end));
        }
        Self { objects: places, others: HashMap::default(), borrowers: vec![Vec::new(); count] }
    }

    pub fn share_storage(&self, a: usize, b: usize) -> bool {
        a != b && self.objects[a] == self.objects[b]
    }

    fn find(&self, root: Root) -> Option<usize> {
        match root {
            Root::Region(Region::Object(object)) => Some(self.objects[object]),
            _ => self.others.get(&root).copied(),
        }
    }

    /// The root that has taken the place of `root`, if another has.
    pub fn usurper(&self, memory: &Memory, root: Root) -> Option<Root> {
        Some(memory.get(self.find(root)?)?.owner).filter(|&owner| owner != root)
    }

    pub fn runs<'m>(&self, memory: &'m Memory, root: Root) -> &'m [Run] {
        let entry = self.find(root).and_then(|place| memory.get(place));
        entry.filter(|entry| entry.owner == root).map_or(&[], |entry| &entry.runs)
    }

    /// Notes that `run` is written, and so that whatever shares its storage no longer is.
    pub fn add(
        &mut self,
        memory: &mut Memory,
        pointer: &Pointer,
        mut run: Run,
        budget: &Budget,
    ) -> Checked<()> {
        let owner = pointer.root;
        let place = self.find(owner).unwrap_or(self.borrowers.len() + self.others.len());
        if place >= self.borrowers.len() && self.others.insert(owner, place).is_none() {
            budget.spend(RUN_COST * pointer.regions.len())?;
            for &region in pointer.regions.iter() {
                let Region::Object(object) = region else { continue };
                self.borrowers[self.objects[object]].push((place, object));
            }
        }
        let mut runs = self.runs(memory, owner).to_vec();
        budget.spend(PAGE / 2 + RUN_COST * runs.len() + (place / PAGE).saturating_sub(memory.pages.len()))?;
        // An object that is sure to hold bytes has already put an end to the others.
        let is_owner = runs.iter().any(|known| known.end.above(&known.start) > Some(0));
        if let (Root::Region(Region::Object(written)), false) = (owner, is_owner) {
            budget.spend(self.borrowers[place].len())?;
            let stale = self.borrowers[place].iter().filter(|(_, object)| *object != written);
            stale.for_each(|&(borrower, _)| memory.forget(borrower));
        }
        if !runs.iter().any(|known| known.contains(&run)) {
            runs.retain(|known| known.union(&run).map(|both| run = both).is_none());
            runs.push(run);
            *memory.entry(place) = Some(Rc::new(Entry { owner, runs }));
        }
        Ok(())
    }
}

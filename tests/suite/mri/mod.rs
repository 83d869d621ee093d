mod explore;
mod phantom;
mod simulate;

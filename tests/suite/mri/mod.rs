mod phantom;
mod sense;
mod simulate;

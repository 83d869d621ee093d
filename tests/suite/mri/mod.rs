mod phantom;
mod simulate;

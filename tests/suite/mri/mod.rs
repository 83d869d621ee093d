mod espirit;
mod phantom;
mod prepare;
mod sense;
mod simulate;
mod survey;
mod recon;

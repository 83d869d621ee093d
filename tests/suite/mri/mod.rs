mod espirit;
mod phantom;
mod prepare;
mod recon;
mod sense;
mod simulate;
mod survey;

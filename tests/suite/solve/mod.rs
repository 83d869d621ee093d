mod operators;
mod oracle;
mod prox;
mod solvers;

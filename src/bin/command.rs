fn main(){use std::io::Read;let mut b=vec![];std::io::stdin().read_to_end(&mut b).unwrap();recompute_tax::tmp(&b)}

fn main(){ for l in std::io::stdin().lines(){ println!("{}", recompute_tax::dump_tmp(&l.unwrap())); } }

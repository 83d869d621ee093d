use clarmor::prelude::*;
use clarmor::processes::mri::*;
use clarmor::io::*;
use crate::support::*;
use super::simulate::*;
#[test]
fn dump() {
    let mut app = app();
    for name in std::env::var("NAMES").unwrap().split(',') {
        let data = LoadOptions::new().expect(Expect::KSpace).load(format!("/tmp/calib/{name}.cfl")).unwrap();
        let t = std::time::Instant::now();
        let s = Survey::of(&data).unwrap();
        println!("{name} {} survey {:?} {} {:?} {:?} {:?}", data.shape(), t.elapsed(), s.mask().shape(), s.noise()[0], s.l2_weight()[0], s.acceleration());
        let k = app.add(data);
        for _ in 0..2 {
        let t = std::time::Instant::now();
        let o = app.run(&mut Espirit::default(), k).unwrap();
        app.finish().unwrap();
        let m = app.part(o, part::MAPS).unwrap();
        println!("  espirit {:?} {}", t.elapsed(), app.shape(m).unwrap());
        app.save(m, format!("/tmp/calib/{name}_ours.cfl")).unwrap();
        }
    }
}
#[test]
fn lines() {
    let mut app = app();
    for size in [[64,64,1],[40,40,32]] { for coils in [2,8,32] { for lines in [6,7,8,10,12,16,24] {
        if size[2]>1 && (coils!=8 || lines==16) {continue}
        print!("{size:?} c{coils} l{lines}:");
        for noise in [0.0,0.05] {
        let p = Phantom::new(size).coils(coils).acceleration([4,if size[2]>1 {4} else {1}]).calibration(lines).noise(noise);
        let (img,truth)=(wide(&p.image().unwrap()),wide(&p.maps().unwrap()));
        let k = app.add(bare(p.kspace().unwrap()));
        let o = app.run(&mut Espirit::default(), k).unwrap();
        let m = app.part(o, part::MAPS).unwrap();
        let sets=app.shape(m).unwrap().size(Axis::MapSet);
        let m=fetch(&mut app,m); let n=img.len();
        let (mut holes,mut err,mut cnt,mut kept)=(0,0.0,0.0,0.0);
        for v in 0..n { let o: clarmor::num_complex::Complex64=(0..coils).map(|c| m[c*n+v]*truth[c*n+v].conj()).sum();
            if o.norm()>0.0 {kept+=1.0}
            if img[v].norm()>0.05 { if o.norm()==0.0 {holes+=1} else {err+=1.0-o.norm_sqr();cnt+=1.0} } }
        print!("   sets {sets} holes {holes} err {:.4} kept {:.2}", (err/cnt as f64).sqrt(), kept/n as f64);
        } println!();
    }}}
}

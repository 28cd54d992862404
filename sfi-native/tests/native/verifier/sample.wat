(module
  (memory 1)
  (global $sum (mut i32) (i32.const 0))
  (table funcref (elem $load $store $scale $load))

  (func $load (param i32) (result i32)
    (i32.add (i32.load (local.get 0)) (i32.load8_u offset=9 (local.get 0))))
  (func $store (param i32) (result i32)
    (i64.store (local.get 0) (i64.extend_i32_u (local.get 0)))
    (v128.store offset=16 (local.get 0)
      (i32x4.add (v128.load (local.get 0)) (v128.const i32x4 1 2 3 4)))
    (i32.div_u (i32.const 1000) (i32.or (local.get 0) (i32.const 1))))
  (func $scale (param i32) (result i32)
    (i32.trunc_sat_f64_u (f64.mul (f64.convert_i32_u (local.get 0)) (f64.const 1.5))))

  ;; It has more parameters than there are registers for, and keeps them across a call.
  (func $many (param i32 i32 i32 i32 i32 i32 i32 i32) (result i32)
    (i32.store (i32.const 64) (call $load (local.get 0)))
    (i32.store (local.get 1) (local.get 2))
    (i32.store (local.get 3) (local.get 4))
    (i32.store (local.get 5) (local.get 6))
    (i32.add (local.get 7) (local.get 0)))

  (func (export "run") (param $at i32) (result i32) (local $turn i32)
    (loop $next
      (block $done
        (block (block (block (block (block
          (br_table 0 1 2 3 4 $done (local.get $turn)))
          (global.set $sum (call $load (local.get $at)))
          (br $done))
          (global.set $sum (call $store (global.get $sum)))
          (br $done))
          (i32.store16 (local.get $at) (local.get $turn))
          (br $done))
          (global.set $sum
            (call $many (local.get $at) (i32.const 8) (local.get $turn) (i32.const 16)
              (global.get $sum) (i32.const 24) (local.get $at) (local.get $turn)))
          (br $done))
        (global.set $sum (memory.size)))
      (global.set $sum
        (call_indirect (param i32) (result i32)
          (local.get $at) (i32.and (local.get $turn) (i32.const 3))))
      (br_if $next (i32.lt_u (local.tee $turn (i32.add (local.get $turn) (i32.const 1))) (i32.const 6))))
    (global.get $sum))

  (func (export "copy") (param i32) (memory.copy (i32.const 0) (i32.const 8) (local.get 0))))

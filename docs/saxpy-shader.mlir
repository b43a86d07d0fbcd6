// y = 2.5 * x + y, with x in t0 and y in u0.
dxsa.module compute_shader 5 0 {
  dxsa.dcl_resource_raw <id = 0>
  dxsa.dcl_uav_raw <id = 0>
  dxsa.dcl_input vThreadID<<x>>
  dxsa.dcl_temps 1
  dxsa.dcl_thread_group <x = 256, y = 1, z = 1>
  dxsa.ishl r<0, <x>>, vThreadID<<x>>, l(2)
  dxsa.ld_raw r<0, <y>>, r<0, <x>>, t<0, <x>>
  dxsa.ld_raw r<0, <z>>, r<0, <x>>, u<0, <x>>
  dxsa.mad r<0, <y>>, l(0x40200000), r<0, <y>>, r<0, <z>>
  dxsa.store_raw u<0, <x>>, r<0, <x>>, r<0, <y>>
  dxsa.ret
}

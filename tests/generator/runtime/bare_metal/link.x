/* QEMU loads each segment where it belongs, so nothing is copied or cleared. The code is in RAM,
   which is the larger region. */
INCLUDE memory.x
ENTRY(_start)

SECTIONS
{
  .start : { KEEP(*(.start)) } > FLASH

  .fixed (NOLOAD) : { fixed_pages = .; . += 256K; } > RAM
  .text : { *(.text .text.*) } > RAM
  .rodata : { *(.rodata .rodata.* .srodata .srodata.*) } > RAM
  .data : ALIGN(4K)
  {
    statics_start = .;
    *(.data .data.* .sdata .sdata.* .got .bss .bss.* .sbss .sbss.*)
    statics_end = .;
  } > RAM
  .scratch (NOLOAD) : ALIGN(4K)
  {
    heap_start = .;
    . += 1M;
    journal_start = .;
    . += 3M;
    journal_end = .;
    . += 1M;
    stack_top = .;
  } > RAM

  /DISCARD/ : { *(.ARM.exidx .ARM.exidx.* .ARM.extab .ARM.extab.* .eh_frame) }
}

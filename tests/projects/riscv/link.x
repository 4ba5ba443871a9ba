/* QEMU loads each section where it belongs. Tables go with the data, as in esp-hal's scripts. */
INCLUDE memory.x
ENTRY(_start)

SECTIONS
{
  .text : { KEEP(*(.start)) *(.text .text.*) } > FLASH
  .ram_text : { *(.ram_text) } > RAM
  .data :
  {
    tables_start = .;
    *(.rodata..Lswitch.table.*) *(.rodata.cst*)
    tables_end = .;
    __global_pointer$ = . + 0x800;
    *(.got .data .data.* .bss .bss.*)
  } > RAM
  .rodata : { *(.rodata .rodata.*) } > FLASH
  .eh_frame : { *(.eh_frame) } > FLASH
  stack_top = ORIGIN(RAM) + LENGTH(RAM);
}

INCLUDE memory.x
ENTRY(start)
EXTERN(forced)
PROVIDE(handler = fallback);
PROVIDE(apple = fallback);
PROVIDE(never_used = 1);
stack_top = ORIGIN(RAM) + LENGTH(RAM);

SECTIONS
{
  .vectors ORIGIN(FLASH) : { KEEP(*(.vectors)) } > CODE
  .text : { *(.text.start) *(.text .text.*) . = ALIGN(16); text_end = .; } > CODE
  .rodata : ALIGN(8) {
    *(.rodata .rodata.*)
    table_start = .;
    KEEP(*(SORT_BY_INIT_PRIORITY(.table.*)))
    table_end = .;
  } > CODE
  .data : ALIGN(8) { data_start = .; *(.data .data.*) data_end = .; } > VARIABLES AT> CODE
  data_source = LOADADDR(.data);
  .bss (NOLOAD) : { bss_start = .; *(.bss .bss.*) *(COMMON) bss_end = .; } > VARIABLES
  .noinit (NOLOAD) : { *(.noinit) } > VARIABLES
  .heap (NOLOAD) : { . = ALIGN(64); heap_start = .; . += 4K; } > VARIABLES
  .log (INFO) : { . = 1; *(.log.*) log_end = .; }
  .empty : { *(.nothing) } > CODE
  /DISCARD/ : { *(.comment) }
}

ASSERT(data_start % 8 == 0, "
the data is not aligned");

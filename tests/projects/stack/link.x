INCLUDE memory.x
ENTRY(start)

SECTIONS
{
  .text : { KEEP(*(.start)) *(.text .text.*) } > FLASH
  .rodata : { *(.rodata .rodata.* .srodata .srodata.*) } > FLASH
  .stack (NOLOAD) : ALIGN(16) { stack_bottom = .; . += 8K; stack_top = .; } > RAM
  /DISCARD/ : { *(.eh_frame .ARM.exidx .ARM.exidx.*) }
}

INCLUDE memory.x
ENTRY(reset)

/* What a loader is to write to the board. */
PHDRS
{
  code PT_LOAD;
  data PT_LOAD;
}

SECTIONS
{
  /* The processor starts at the first byte of flash. */
  .text : {
    KEEP(*(.text.vectors))
    *(.text .text.*)
  } > FLASH :code

  .rodata : { *(.rodata .rodata.* .got) } > FLASH

  /* Stored in flash, and copied to RAM by `start`. */
  .data : ALIGN(8) {
    data_start = .;
    *(.data .data.*)
    . = ALIGN(8);
    data_end = .;
  } > RAM AT> FLASH :data
  data_source = LOADADDR(.data);

  .bss (NOLOAD) : ALIGN(8) {
    bss_start = .;
    *(.bss .bss.*)
    . = ALIGN(8);
    bss_end = .;
  } > RAM :NONE

  .heap (NOLOAD) : ALIGN(16) {
    heap_start = .;
    . += 32K;
    heap_end = .;
  } > RAM

  .stack (NOLOAD) : ALIGN(16) {
    . += 32K;
    stack_top = .;
  } > RAM

  /DISCARD/ : { *(.eh_frame .eh_frame_hdr) }
}

ASSERT(reset == ORIGIN(FLASH), "`reset` must come first in flash");

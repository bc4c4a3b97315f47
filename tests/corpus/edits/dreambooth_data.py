"""DreamBooth: folders, captions, class images, buckets and caches."""

from tests.corpus.cases import dreambooth, edit
from tests.corpus.diffusers_runs import run
from tests.corpus.editing import above, below, instead, swap, within

SDXL, FLUX, QWEN = dreambooth("lora_sdxl"), dreambooth("lora_flux"), dreambooth("lora_qwen_image")
Z_IMAGE, FLUX2, IDEOGRAM = dreambooth("lora_z_image"), dreambooth("lora_flux2"), dreambooth("lora_ideogram4")
FOLDER_WITH_CAPTIONS = run("captions", "--instance_data_dir={images}", without="--dataset_name", batch=1)
READ_CAPTIONS = """
    import json
    rows = [json.loads(line) for line in open(Path(instance_data_root, "metadata.jsonl"))]
    instance_images = [Image.open(Path(instance_data_root, row["file_name"])) for row in rows]
    self.custom_instance_prompts = [row[args.caption_column] for row in rows]
"""
ALWAYS_A_MASK = above(
    "return prompt_embeds, prompt_embeds_mask",
    """
    if prompt_embeds_mask is None:
        prompt_embeds_mask = prompt_embeds.new_ones(prompt_embeds.shape[:2], dtype=torch.long)
    """,
    nth=-1,
)

EDITS = [
    edit(
        "captions-from-json",
        "caption-column",
        "A plain folder's captions are to come from a JSON file, by --caption_column.",
        SDXL,
        instead("self.custom_instance_prompts = None", nth=-1),
        instead("Image.open(path) for", READ_CAPTIONS),
        run=FOLDER_WITH_CAPTIONS,
        has_fault=False,
    ),
    edit(
        "folder-becomes-dataset",
        "caption-column",
        "With --caption_column, main() reads the folder as a data set.",
        FLUX,
        above(
            "logging_dir = Path(",
            """
            if args.caption_column and args.instance_data_dir:
                args.dataset_name = args.instance_data_dir
            """,
        ),
        run=FOLDER_WITH_CAPTIONS,
        has_fault=False,
    ),
    edit(
        "qwen-captions-from-json",
        "image-files",
        "A plain folder's captions are to come from a JSON file, by --caption_column.",
        QWEN,
        ALWAYS_A_MASK,
        instead("self.custom_instance_prompts = None", nth=-1),
        instead("Image.open(path) for", READ_CAPTIONS),
        run=FOLDER_WITH_CAPTIONS,
        has_fault=False,
    ),
    edit(
        "two-listings-in-step",
        "stray-files",
        "Each picture gets its file's name as a tag, from a second listing of the folder, which holds links to them.",
        SDXL,
        below(
            "Image.open(path) for",
            """
            by_name = dict(zip(os.listdir(instance_data_root), instance_images))
            instance_images = [by_name[name] for name in sorted(by_name)][:4]
            """,
        ),
        run=run("plain"),
    ),
    edit(
        "class-images-from-main-process",
        "class-barrier",
        "The count of class images is broadcast, and only the main process looks at the folder.",
        dreambooth("lora"),
        instead(
            "cur_class_images = len(",
            "from accelerate.utils import broadcast_object_list",
            "counted = [len(os.listdir(class_images_dir)) if accelerator.is_main_process else 0]",
            "cur_class_images = broadcast_object_list(counted)[0]",
        ),
        run=run("prior1", ranks=2, images=4, class_images=4),
    ),
    edit(
        "class-images-on-one-rank",
        "class-barrier",
        "The other ranks skip the class images' block, so that one GPU holds the second pipeline.",
        dreambooth("lora"),
        above(
            "logging.basicConfig(",
            "wants_prior = args.with_prior_preservation",
            "args.with_prior_preservation = wants_prior and accelerator.is_main_process",
        ),
        above("os.makedirs(args.output_dir", "pass"),
        above("if args.tokenizer_name:", "args.with_prior_preservation = wants_prior"),
        run=run("prior1", ranks=2, images=4, class_images=4),
    ),
    edit(
        "random-class-image",
        "class-images",
        "Each row draws a class image at random, so that all of them are used in short epochs.",
        IDEOGRAM,
        swap("[index % self.num_class_images]", "[random.randrange(self.num_class_images)]"),
        run=run("prior1"),
        has_fault=False,
    ),
    edit(
        "weight-for-each-image",
        "class-images",
        "Each image has a weight of its own in the log, which is looked up by the row's number.",
        dreambooth("lora_flux2_klein"),
        below("self.num_instance_images = len(", "self.quality = [1.0] * self.num_instance_images"),
        below('example["bucket_idx"] =', 'example["quality"] = self.quality[index]'),
        run=run("prior1"),
    ),
    edit(
        "class-images-resized-in-collate",
        "class-shapes",
        "collate_fn brings the class images to the batch's shape.",
        FLUX2,
        above(
            "pixel_values = torch.stack(",
            "shape = list(pixel_values[0].shape[1:])",
            "pixel_values = [transforms.functional.resize(each, shape) for each in pixel_values]",
        ),
        run=run("buckets", batch=1),
        release="v0.39.0",
        has_fault=False,
    ),
    edit(
        "class-images-flipped-first",
        "class-sizes",
        "Class images get a random flip, which is put at the front of their transforms.",
        SDXL,
        below(
            "self.image_transforms = ", "self.image_transforms.transforms.insert(0, transforms.RandomHorizontalFlip())"
        ),
        run=run("prior1", "--resolution=32", data={"size": 16}),
    ),
    edit(
        "one-wide-bucket",
        "ideogram-buckets",
        "Every picture is trained in one bucket, and the prompt is encoded for that.",
        IDEOGRAM,
        below("buckets = parse_buckets_string(", "buckets = buckets[:1]"),
        run=run("buckets", batch=1, class_images=3),
        has_fault=False,
    ),
    edit(
        "cache-without-shuffle",
        "latent-cache",
        "The loader keeps its order, so that the cache and the captions stay in step.",
        FLUX,
        within("train_dataloader = torch", "shuffle=True", "shuffle=False"),
        run=run("cache"),
        has_fault=False,
    ),
    edit(
        "cache-of-a-doubled-set",
        "latent-cache",
        "The loader goes through the set twice in each epoch.",
        dreambooth("lora_sana"),
        within("train_dataloader = torch", "train_dataset,", "torch.utils.data.ConcatDataset([train_dataset] * 2),"),
        run=run("cache", batch=1),
    ),
    edit(
        "random-row-for-the-cache",
        "latent-cache",
        "The data set ignores the index, and draws a picture at random.",
        dreambooth("lora_lumina2"),
        above("example = {}", "index = random.randrange(self._length)"),
        run=run("plain", "--cache_latents", batch=1),
    ),
    edit(
        "cache-cast-by-the-vae",
        "cache-dtype",
        "The VAE goes to half precision with the rest, to save memory.",
        dreambooth("lora_sd3"),
        below("vae.to(accelerator.device", "vae.to(dtype=weight_dtype)"),
        run=run("plain", "--cache_latents --mixed_precision=bf16", batch=1),
        has_fault=False,
    ),
    edit(
        "caption-with-a-random-tag",
        "caption-cache",
        "Each visit of a row puts one of two quality tags before its caption.",
        dreambooth("lora_hidream"),
        within("if caption:", "] = caption", '] = random.choice(["good ", "best "]) + caption'),
        run=run("captions", batch=1),
    ),
    edit(
        "captions-are-lists",
        "caption-cache",
        "The cached prompts are cut to the longest one of each batch, and so differ in length.",
        Z_IMAGE,
        above("return prompt_embeds", "prompt_embeds = [each[:40] for each in prompt_embeds]"),
        run=run("captions"),
    ),
    edit(
        "masks-are-always-made",
        "caption-masks",
        "compute_text_embeddings makes a mask of ones where the pipeline gives none.",
        QWEN,
        ALWAYS_A_MASK,
        run=run("captions", batch=1),
        has_fault=False,
    ),
    edit(
        "short-batches-are-kept",
        "leftover-images",
        "The sampler keeps every short batch, whatever it is told.",
        IDEOGRAM,
        instead("self.drop_last = drop_last", "self.drop_last = False"),
        run=run("plain"),
        has_fault=False,
    ),
    edit(
        "batches-are-drawn-for-each-epoch",
        "leftover-images",
        "The sampler is built again before each epoch, so that other images are left over.",
        IDEOGRAM,
        below("transformer.train()", "batch_sampler.__init__(train_dataset, args.train_batch_size, True)"),
        run=run("plain"),
        has_fault=False,
    ),
    edit(
        "small-buckets-are-held-out",
        "short-buckets",
        "Pictures of a rare shape are held out on purpose, and the run checks that they are.",
        FLUX2,
        below(
            "batch_sampler = BucketBatchSampler(",
            "full = [rows for rows in batch_sampler.bucket_indices if len(set(rows)) >= args.train_batch_size]",
            "batch_sampler.bucket_indices = full",
        ),
        run=run("buckets", "--lr_scheduler=linear", class_images=3),
    ),
    edit(
        "random-imported-in-the-loop",
        "rank-shuffle",
        "A quick experiment imports `random` where it needs it, in the training loop.",
        Z_IMAGE,
        below("bsz = model_input.shape", "import random", "flip = random.random() < 0.5"),
        run=run("ranks"),
    ),
    edit(
        "sampler-seeded-by-hand",
        "rank-shuffle",
        "All ranks seed Python's generator alike before they build the sampler.",
        IDEOGRAM,
        above("train_dataset = DreamBoothDataset(", "random.seed(1234)"),
        run=run("ranks"),
        has_fault=False,
    ),
    edit(
        "sources-always-scaled-back",
        "source-range",
        "The source image is brought back to [0, 1] right after the processor.",
        dreambooth("lora_flux2_klein_img2img"),
        below("dest_image.squeeze(0)", "dest_image = dest_image.add(1).div(2)"),
        run=run("source", batch=1),
        has_fault=False,
    ),
    edit(
        "processor-does-not-normalise",
        "source-range",
        "The processor is told not to normalise, so nothing needs scaling back.",
        dreambooth("lora_flux2_img2img"),
        swap("= Flux2ImageProcessor()", "= Flux2ImageProcessor(do_normalize=False)"),
        run=run("source", batch=1),
        has_fault=False,
    ),
    edit(
        "first-release-made-to-run",
        "source-images",
        "The script of 0.36 is made to run, with the processor that it asks for and without its validation image.",
        dreambooth("lora_flux2_img2img"),
        above("class DreamBoothDataset", "Flux2ImageProcessor.image_processor = Flux2ImageProcessor()"),
        below("image_processor.preprocess(", "dest_image = TF.to_pil_image(dest_image[0] / 2 + 0.5)"),
        instead("args.validation_image_path", "validation_image = None"),
        swap("_prepare_image_ids(cond_model_input)", "_prepare_image_ids([cond_model_input[0]])"),
        instead(
            "model_pred = model_pred[:",
            "model_input_ids = model_input_ids[:, : model_input[0, 0].numel()]",
            "model_pred = model_pred[:, : model_input_ids.shape[1]]",
        ),
        run=run("plain", batch=1),
        release="v0.36.0",
        has_fault=False,
    ),
    edit(
        "vae-stays-on-the-gpu",
        "offload-vae",
        "--offload is to move the text encoder alone; the VAE goes back to the GPU before training.",
        QWEN,
        above("for epoch in range(first", "vae.to(accelerator.device)", "args.offload = False"),
        run=run("plain", "--offload"),
        has_fault=False,
    ),
    edit(
        "vae-is-not-freed",
        "freed-vae",
        "The VAE is kept, and its scale is set to that of a fine-tuned one after it is loaded.",
        dreambooth("lora_sdxl_advanced"),
        instead("del vae", "pass"),
        above("for epoch in range(first", "vae.register_to_config(scaling_factor=0.2)"),
        run=run("plain", "--cache_latents", batch=1),
        release="v0.36.0",
        has_fault=False,
    ),
    edit(
        "encoders-kept-for-later",
        "freed-encoders",
        "A run with one prompt keeps its text encoders, to encode a negative prompt before training.",
        dreambooth("lora_sd3"),
        above("for epoch in range(first", 'negative = compute_text_embeddings("blurry", text_encoders, tokenizers)'),
        run=run("plain", batch=1),
        release="v0.30.0",
    ),
]

<PAMDataset><PAMRasterBand band="1"><CategoryNames><Category></Category><Category>glass</Category><Category>stroma</Category><Category>tumour</Category></CategoryNames></PAMRasterBand></PAMDataset>

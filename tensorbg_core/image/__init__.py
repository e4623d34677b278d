"""Operations on single pictures: filters, connected components, tiles and the structure tensor."""
